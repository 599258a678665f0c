# How large the next moves will be, and how much could be lost. See docs/volatility.md.
question: volatility
horizon: 5
inputs:
  variances:
    target: log_variance
    features: [variance_means, signed_moves, trading_hours, variance_seasons]
    calendar: [weekday]
models:
  ridge: {kind: ridge, input: variances, lookbacks: [1], pooled: true}
  trees: {kind: trees, input: variances, lookbacks: [1], pooled: true}
  lstm: {kind: lstm, input: variances, lookbacks: [5], pooled: true}
