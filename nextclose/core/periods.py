"""The names and codes of the three splits, kept apart so that using them does not load pandas."""

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
# The code of a row or a forecast that belongs to no split.
UNUSED = -1
