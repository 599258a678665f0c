# How large the next moves will be, and how much could be lost. See docs/volatility.md.
question: volatility
horizon: 5
inputs:
  variances:
    target: log_variance
    features: [variance_means, signed_moves, trading_hours, variance_seasons]
    calendar: [weekday]
    steps: [{kind: winsor, lower: 0.001, upper: 0.999}]
models:
  ridge: {kind: ridge, input: variances, lookbacks: [1], pooled: true}
  trees:
    kind: trees
    input: variances
    lookbacks: [1]
    pooled: true
    learning_rate: 0.06
    patience: 30
    min_leaf: 100
    feature_share: 0.3
    l2: 50.0
  lstm:
    kind: lstm
    input: variances
    lookbacks: [2]
    pooled: true
    units: 16
    epochs: 60
    patience: 4
    batch_size: 256
    learning_rate: 0.002
    weight_decay: 0.3
    clip_norm: 1.0
    seeds: 3
  ensemble:
    kind: ensemble
    members: [ridge, trees, lstm]
    weights: equal        # or learned, on validation dates
