"""The names and codes of the three splits, for code that has no need of pandas."""

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
