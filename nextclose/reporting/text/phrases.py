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
    return f"{value:z.4f}" if value < 1000 else f"{value:.3g}"


def listing(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def p_value(p: float) -> str:
    """A p-value as a table gives it. Sentences give the same digits."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_text(p: float) -> str:
    return f"p {'= ' * (p >= 0.001)}{p_value(p)}"


def percent(share: float) -> str:
    """Small shares get a second decimal, since that is where models differ."""
    return f"{share:z,.{2 if 0 < abs(share) < 0.01 else 1}%}"


def change(share: float) -> str:
    return f"{share:+z,.1%}"


def gap(ratio: float, other: str = "persistence") -> str:
    """A ratio of errors as words that follow "its error was"."""
    theirs = f"that of {other}" if other.endswith("s") else f"{other}'s"
    if ratio >= 1000:
        return f"over 1,000 times {theirs}"
    if ratio >= 2:
        return f"{ratio:.1f} times {theirs}"
    if abs(ratio - 1) < 0.00005:
        return f"within 0.01% of {theirs}"
    return f"{percent(abs(ratio - 1))} {'below' if ratio < 1 else 'above'} {theirs}"
