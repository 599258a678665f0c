# The study's settings. Change one, run `dvc repro`, and only what it touches is recomputed.
# Write dates in quotes ("2020-12-31"): DVC refuses bare ones.

format: 2                 # the layout of this file and of the results; do not edit
question: close           # what is forecast and how it is scored: close, volatility or ranking
seed: 2026

data:                     # `nextclose use` keeps this block up to date
  source: sample          # or a file or folder under data/input, an https URL, yahoo:SPY
  sha256: 1e028cbb9c400cc018c816ccc439b33c919387e726c3ed5ca2c05c82746059de
  kind: price             # or quantity (may be negative, has no stock splits), or variance
  basis: adjusted         # or split_adjusted, unadjusted, unknown
  calendar: null          # the exchange or country of its holidays, e.g. NYSE, DE
  ticker: S&P 500
  market: US equities
  currency: USD
  url: https://github.com/bashtage/arch/tree/main/arch/data/sp500
  retrieved: null
  licence: Yahoo Finance data, as shipped in the arch package
  appended: []            # later exports that `nextclose use --append` has joined to it
  covariates: []          # files of other variables, each with its source and sha256
  membership: null        # for a ranking: a file of ticker, start date and end date

clean:                    # how the data is read; null: found from the file
  date_column: null
  price_column: null      # for a file with a column per ticker, a list: [AAPL, MSFT]
  series_column: null     # the tickers, in a file that holds several
  date_order: null        # day_first, month_first or year_first
  date_origin: null       # day 0, if dates are counts of days, e.g. "1970-01-01"
  time_zone: null         # of the exchange, e.g. Asia/Tokyo
  decimal: null           # point (1,234.5) or comma (1.234,5)
  sheet: null             # of a workbook
  rename_series: {}       # tickers to correct, e.g. {"APPL": "AAPL"}
  start: null             # keep only this range of dates
  end: null
  stamped: start          # an intraday bar's time is its start, or its end
  resample: null          # merge rows into hourly, daily, weekly or monthly bars
  unfinished: drop        # or keep: a last such bar whose period is not over
  closes_at: null         # when a daily price is set, for intraday covariates, e.g. "16:00"
  duplicates: stop        # one date with two prices: stop, or keep the first or last
  negative: stop          # a negative price: stop, drop, or absolute to ignore its sign
  unreadable: stop        # a cell that is no date or number: stop or drop
  mismatched_bars: stop   # a low and high that do not fit the close: stop, drop them or keep
  splits: {}              # stock splits to adjust for, e.g. {"2020-08-31": 4}
  real_moves: []          # jumps to keep as they are, e.g. ["2000-09-29"]
  drop_rows: []           # dates to leave out
  rescale_rows: {}        # factors for single rows, e.g. {"2020-09-28": 0.01}
  unit_changes: {}        # factors for all rows before a date, as from pence to pounds
  merge_columns: {}       # how resample merges other columns, e.g. {ticks: sum}

split:
  train_end: 0.70         # a last date or time, or a share of the dates
  validation_end: 0.85    # likewise; null for no validation split

covariates:               # how covariate files are joined
  delays: {}              # days from a value's date to its publication, e.g. {CPI: 45}
  max_age: null           # days a value may be carried forward; null: by how often it changes

horizon: 1                # forecast steps 1 to this

inputs:                   # recipes that turn clean data into model rows
  returns:
    target: log_return    # or difference, level; for volatility, log_variance
    scaler: standard      # or minmax, robust
    columns: []           # from the price file, e.g. [open, volume]
    covariates: []        # from covariate files, e.g. [VIX], or ["*"] for all
    form: stationary      # of those columns and covariates; or level
    features: []          # e.g. [rsi, macd, realised_volatility]
    calendar: []          # of the target date: e.g. [weekday, time_of_year, hour, holidays]
    steps: []             # e.g. [{kind: winsor}, {kind: pca, k: 10}]

models:                   # the key is your name for a model; kind names its code
  ridge:
    kind: ridge
    input: returns
    lookbacks: [20]       # candidates, compared on validation dates
    alpha: auto           # the penalty; auto tries 1 to 1e6
    pooled: false         # true: one fit over all series
    refit_every: null     # refit every so many test dates; null keeps the weights fixed
    refit_window: null    # rows a refit learns from; null: all that are known
    search: null          # candidates for other settings, e.g. {alpha: [1, 100]}
    search_budget: null   # try a random sample of this many; null: the whole grid
  lstm:
    kind: lstm            # or gru, rnn
    input: returns
    lookbacks: [10, 20]
    units: 32
    layers: 1
    dropout: 0.0
    epochs: 20            # at most
    patience: 3           # stop after this many epochs without gain; null: run them all
    batch_size: 32
    learning_rate: 0.001
    weight_decay: 0.0
    clip_norm: null       # largest gradient norm
    seeds: 1              # fits to average
    pooled: false
    refit_every: null
    refit_window: null
    search: null
    search_budget: null
  tft:
    kind: tft
    input: returns
    lookbacks: [30]
    hidden_size: 16
    layers: 1
    heads: 4
    dropout: 0.1
    epochs: 20
    patience: 3
    batch_size: 64
    learning_rate: 0.001
    weight_decay: 0.0001
    clip_norm: 1.0
    seeds: 1
    pooled: false
    refit_every: null
    refit_window: null
    search: null
    search_budget: null

evaluate:
  significance: 0.05      # how often chance alone may earn a verdict
  coverage: 0.90          # of forecast intervals
  season: null            # adds a seasonal-naive benchmark with this period, e.g. 7
  cost_bps: 5.0           # per trade, in hundredths of a percent
  quantiles: 5            # groups that a ranking is cut into, for its portfolios

plot:
  zoom: 60                # test dates in the close-up
  dpi: 150
  series: null            # which of many series to draw; null: the first
