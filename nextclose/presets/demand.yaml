# A daily quantity with a weekly and a yearly rhythm, such as electricity use.
# `--calendar` adds holidays to the input.
data: {kind: quantity}
inputs:
  changes: {target: difference, calendar: [weekday, month, time_of_year]}
models:
  ridge: {kind: ridge, input: changes, lookbacks: [28]}
  # A holiday comes once a year, so leaves must be small to learn it.
  trees: {kind: trees, input: changes, lookbacks: [3, 7], min_leaf: 5, seeds: 3}
  lstm: {kind: lstm, input: changes, lookbacks: [28], epochs: 100, patience: 10}
  tft: {kind: tft, input: changes, lookbacks: [28], epochs: 100, patience: 10}
  ensemble: {kind: ensemble, members: [ridge, trees, lstm, tft], weights: learned}
evaluate: {season: 7}
