"""How closely a study's metrics must repeat on another machine.

Processors round differently, and training magnifies that the further a network moves from where it
started. So the tolerance for an error grows with the model's distance from the reference
benchmark.
"""

from typing import Any

RATIOS = ("rmse_ratio", "qlike_ratio")
ERRORS = ("mae", "rmse", "qlike", *RATIOS)
LEAST_TOLERANCE = 0.001
SHARE_OF_DISTANCE = 0.1
ABSOLUTE = {"coverage": 0.02, "p_value": 0.1, "ic_p_value": 0.1, "rank_ic": 0.005, "ic_ir": 0.05}

STATEMENT = (
    f"errors within {LEAST_TOLERANCE:.1%}, or {SHARE_OF_DISTANCE:.0%} of the model's distance from "
    f"the benchmark if that is more; coverage within {ABSOLUTE['coverage']}; rank correlations "
    f"within {ABSOLUTE['rank_ic']}; p-values within {ABSOLUTE['p_value']}; the same verdict and "
    "lookback"
)


def mismatches(stored: dict[str, Any], fresh: dict[str, Any]) -> list[str]:
    """The keys of one model's metrics file that a fresh run did not reproduce, with both values."""
    ratio = next((fresh[key] for key in RATIOS if fresh.get(key)), 1)
    share = max(LEAST_TOLERANCE, SHARE_OF_DISTANCE * abs(1 - ratio))

    def agrees(key: str) -> bool:
        old, new = stored.get(key), fresh.get(key)
        if not (isinstance(old, int | float) and isinstance(new, int | float)):
            return bool(old == new)
        return abs(old - new) <= (share * abs(new) if key in ERRORS else ABSOLUTE.get(key, 0))

    return [
        f"{key} is {stored.get(key)}, but a fresh run gives {fresh.get(key)}"
        for key in stored | fresh
        if not agrees(key)
    ]
