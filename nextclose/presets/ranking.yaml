# Which stocks will do better than the others? Known factors, each ranked within its date.
question: ranking
split: {train_end: 0.50, validation_end: 0.60}
inputs:
  factors:
    features: [reversal_factors, momentum_factors, volatility_factors, distance_from_high, volume_factors]
    steps: [{kind: rank_by_date}]
models:
  ridge: {kind: ridge, input: factors, lookbacks: [1], pooled: true, search: {alpha: [100, 10000, 1000000]}}
  trees: {kind: trees, input: factors, lookbacks: [1], pooled: true, min_leaf: 500, search: {leaves: [4, 15]}}
  ensemble: {kind: ensemble, members: [ridge, trees]}
