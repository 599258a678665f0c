"""Numbers and names as parts of a sentence."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 or noun.endswith("s") else "s")


def listing(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def gap(ratio: float, other: str = "persistence") -> str:
    """An RMSE ratio as words that follow "its error was"."""
    theirs = f"that of {other}" if other.endswith("s") else f"{other}'s"
    if ratio >= 1000:
        return f"over 1,000 times {theirs}"
    if ratio >= 2:
        return f"{ratio:.1f} times {theirs}"
    if abs(ratio - 1) < 0.00005:
        return f"within 0.01% of {theirs}"
    size = f"{abs(ratio - 1):.{2 if abs(ratio - 1) < 0.01 else 1}%}"
    return f"{size} {'below' if ratio < 1 else 'above'} {theirs}"
