"""Numbers and names as parts of a sentence."""

import math
from collections.abc import Sequence


def amount(value: float, size: float | None = None) -> str:
    """A price or an error, with the decimals that show six digits of `size`, or of itself."""
    size = abs(value if size is None else size)
    if size and not 1e-4 <= size < 1e15:
        return f"{value:.5e}"
    return f"{value:,.{max(5 - math.floor(math.log10(size)), 0) if size else 0}f}"


def ratio(value: float) -> str:
    return f"{value:.4f}" if value < 1000 else f"{value:.3g}"


def listing(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def gap(ratio: float, other: str = "persistence") -> str:
    """A ratio of errors as words that follow "its error was"."""
    theirs = f"that of {other}" if other.endswith("s") else f"{other}'s"
    if ratio >= 1000:
        return f"over 1,000 times {theirs}"
    if ratio >= 2:
        return f"{ratio:.1f} times {theirs}"
    if abs(ratio - 1) < 0.00005:
        return f"within 0.01% of {theirs}"
    size = f"{abs(ratio - 1):.{2 if abs(ratio - 1) < 0.01 else 1}%}"
    return f"{size} {'below' if ratio < 1 else 'above'} {theirs}"
