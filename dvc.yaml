# The study, in the order that data flows. DVC does not follow imports, so each stage lists its
# data first and then all of its code. Outputs marked `cache: false` are in Git, the rest in DVC's
# cache.

plots:
  - Forecasts:
      template: nextclose/reporting/plots/dates.vl.json
      title: One-step forecasts of the last test dates
      x: target_date
      y: {plots/timelines/forecasts.csv: value}
      x_label: Target date
      y_label: Observed and forecast
  - Gain:
      template: nextclose/reporting/plots/dates.vl.json
      title: Gain over the reference benchmark through time
      x: target_date
      y: {plots/timelines/gain.csv: value}
      x_label: Target date
      y_label: Share of loss saved

stages:
  fetch:
    desc: Snapshot the exact input bytes, verify their checksum and record where they came from.
    cmd: python -m stages.fetch
    params: [data, clean.date_column, clean.date_order, clean.date_origin, clean.time_zone, clean.sheet]
    deps:
      - data/input
      - stages/fetch.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets/settings.py
      - nextclose/datasets/fetch
      - nextclose/datasets/formats
    outs:
      - data/raw
      - metrics/provenance.json

  clean:
    desc: Read the files into sorted, checked tables, and record every decision.
    cmd: python -m stages.clean
    params: [clean, data.kind, data.basis, data.ticker]
    deps:
      - data/raw
      - answers.csv
      - stages/clean.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
    outs:
      - data/clean/prices.csv
      - data/clean/covariates
      - data/clean/membership.csv
      - metrics/cleaning.json

  split:
    desc: Cut the calendar in three. From here on, test rows are in a file of their own.
    cmd: python -m stages.split
    params: [question, horizon, split, covariates, data.kind, data.calendar]
    deps:
      - data/clean/prices.csv
      - data/clean/covariates
      - data/clean/membership.csv
      - stages/split.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/questions
    outs:
      - data/split
      - metrics/split.json
      - metrics/covariates.json

  fit_scaler:
    foreach: ${inputs}
    do:
      desc: Fit an input's scalers and steps on training rows.
      cmd: python -m stages.fit_scaler
      params:
        - inputs.${key}
        - data.kind
        - data.calendar
      deps:
        - data/split/train.parquet
        - stages/fit_scaler.py
        - stages/runtime.py
        - nextclose/core
        - nextclose/datasets
        - nextclose/inputs
      outs:
        - models/inputs/${key}.json

  check_models:
    desc: Check every model's params before any model trains, and plan its rows.
    cmd: python -m stages.check_models
    params: [question, data.kind, horizon, models, inputs, evaluate.season]
    deps:
      - models/inputs
      - stages/check_models.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/questions
      - nextclose/inputs
      - nextclose/preparing
      - nextclose/neural
      - nextclose/models
      - nextclose/fitting
    outs:
      - data/models.json
      - data/plans
      - data/schedules.json

  window:
    foreach: ${models}
    do:
      desc: Make the rows that a model is fitted to. It reads no test row.
      cmd: python -m stages.window
      params: [question, data.kind, horizon]
      deps:
        - data/plans/${key}.json
        - data/split/train.parquet
        - data/split/validation.parquet
        - stages/window.py
        - stages/runtime.py
        - nextclose/core
        - nextclose/datasets
        - nextclose/questions
        - nextclose/inputs
        - nextclose/preparing
      outs:
        - data/windows/${key}/fit.npz
        - data/windows/${key}/sample.csv

  train:
    foreach: ${models}
    do:
      desc: Fit every candidate of a model.
      cmd: python -m stages.train
      params:
        - models.${key}
        - seed
      deps:
        - data/windows/${key}/fit.npz
        - stages/train.py
        - stages/runtime.py
        - nextclose/core
        - nextclose/preparing
        - nextclose/neural
        - nextclose/models/contract.py
        - nextclose/models/${item.kind}.py
        - nextclose/fitting
      outs:
        - models/trained/${key}

  validate_lookback:
    desc: Compare candidates on identical validation dates and freeze the choice.
    cmd: python -m stages.validate_lookback
    params: [question, data.kind, horizon]
    deps:
      - data/models.json
      - data/split/train.parquet
      - data/split/validation.parquet
      - data/plans
      - models/trained
      - stages/validate_lookback.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/questions
      - nextclose/inputs
      - nextclose/preparing
      - nextclose/models/contract.py
      - nextclose/models/benchmarks
      - nextclose/fitting
    outs:
      - models/chosen
      - metrics/trials.csv
      - metrics/learning_curves.csv
    metrics:
      - metrics/validation: {cache: false}

  plot_validation:
    desc: Plot the candidates and learning curves. The step to rerun while tuning.
    cmd: python -m stages.plot_validation
    params: [plot.dpi, question, data.kind, horizon]
    deps:
      - metrics/trials.csv
      - metrics/learning_curves.csv
      - stages/plot_validation.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/questions
      - nextclose/scoring/results.py
      - nextclose/reporting
    plots:
      - plots/validation: {cache: false}

  predict:
    foreach: ${models}
    do:
      desc: Make the rows of all dates, and forecast with the chosen candidate.
      cmd: python -m stages.predict
      params: [question, data.kind, horizon]
      deps:
        - models/trained/${key}
        - models/chosen/${key}.json
        - data/plans/${key}.json
        - data/split
        - stages/predict.py
        - stages/runtime.py
        - nextclose/core
        - nextclose/datasets
        - nextclose/questions
        - nextclose/inputs
        - nextclose/preparing
        - nextclose/neural
        - nextclose/models/contract.py
        - nextclose/models/${item.kind}.py
        - nextclose/fitting
      outs:
        - data/forecasts/${key}
        - data/windows/${key}/summary.json  # the shapes of all three splits

  benchmarks:
    desc: Forecast with the benchmarks, which a model has to beat.
    cmd: python -m stages.benchmarks
    params: [question, data.kind, horizon, evaluate.season]
    deps:
      - data/split
      - data/schedules.json
      - stages/benchmarks.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/questions
      - nextclose/models/benchmarks
      - nextclose/fitting
    outs:
      - data/benchmarks

  ledger:
    desc: Add these configurations to the list of all that were ever scored on the test dates.
    cmd: python -m stages.ledger
    params: [question, clean, split, covariates, horizon, seed]
    deps:
      - data/models.json
      - data/forecasts
      - data/split
      - metrics/covariates.json
      - models/inputs
      - stages/ledger.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/inputs
      - nextclose/preparing
      - nextclose/neural
      - nextclose/models
      - nextclose/scoring/ledger
    outs:
      - ledger.json: {cache: false, persist: true}
      # Out of Git, so that DVC notices when Git has put back an older ledger.
      - data/ledger_stamp.txt

  evaluate:
    desc: Score every model beside the benchmarks, and give the verdicts.
    cmd: python -m stages.evaluate
    params: [question, data.kind, horizon, evaluate, data.currency, data.calendar]
    deps:
      - data/models.json
      - data/benchmarks
      - data/forecasts
      - data/split
      - data/input  # for the issued forecasts of the track record
      - metrics/covariates.json
      - ledger.json
      - stages/evaluate.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/questions
      - nextclose/fitting
      - nextclose/scoring
      - nextclose/reporting/text
      - nextclose/reporting/outputs.py
    outs:
      - metrics/scores.csv: {cache: false}
      - metrics/verdicts.json: {cache: false}
      - metrics/predictions.csv
      - metrics/test_predictions.csv
      - metrics/next.csv
      - metrics/track_record.csv
      - metrics/details
    metrics:
      - metrics/test: {cache: false}

  plot:
    desc: Plot the data, the test forecasts and their diagnostics.
    cmd: python -m stages.plot
    params: [plot, data.currency]
    deps:
      - data/clean/prices.csv
      - metrics/split.json
      - metrics/verdicts.json
      - metrics/scores.csv
      - metrics/predictions.csv
      - metrics/test_predictions.csv
      - metrics/next.csv
      - metrics/details
      - stages/plot.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/scoring/results.py
      - nextclose/reporting
    outs:
      - plots/timelines
    plots:
      - plots/test: {cache: false}

  report:
    desc: Put the whole study on one page.
    cmd: python -m stages.report
    params:
      - params.yaml:  # all of it, so that some stage always notices a misspelt section
    deps:
      - metrics/provenance.json
      - metrics/cleaning.json
      - metrics/split.json
      - metrics/covariates.json
      - models/inputs
      - data/windows
      - models/trained
      - data/forecasts
      - metrics/trials.csv
      - ledger.json
      - metrics/verdicts.json
      - metrics/scores.csv
      - metrics/test_predictions.csv
      - metrics/next.csv
      - metrics/track_record.csv
      - metrics/details
      - plots/validation
      - plots/test
      - stages/report.py
      - stages/runtime.py
      - nextclose/core
      - nextclose/datasets
      - nextclose/scoring/ledger
      - nextclose/scoring/results.py
      - nextclose/reporting
    outs:
      - report.html
