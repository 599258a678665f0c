# One model of each family on the close, and their mean.
models:
  ridge: {kind: ridge, input: returns, lookbacks: [20]}
  arima:
    kind: arima
    order: auto           # or [p, d, q]; auto chooses on validation dates
    seasonal_order: auto  # or [P, D, Q, season]
    refit_every: null
    refit_window: null
  trees:
    kind: trees
    input: returns
    lookbacks: [20]
    rounds: 2000          # at most
    patience: 50          # stop after this many rounds without gain; null: run them all
    learning_rate: 0.03
    leaves: 15
    min_leaf: 20          # the fewest windows in a leaf
    pooled: false
    refit_every: null
    refit_window: null
    search: null
  lstm: {kind: lstm, input: returns, lookbacks: [10, 20]}
  tft: {kind: tft, input: returns, lookbacks: [30]}
  ensemble:
    kind: ensemble
    members: [ridge, arima, trees, lstm, tft]
    weights: equal        # or learned, on validation dates
comment_after_models: |-
  chronos:              # pretrained: run `make chronos`, then uncomment this block
    kind: chronos
    checkpoint: amazon/chronos-2
    context: 512        # the most observations that it sees
