"""Tables for the interactive charts of `dvc plots`, which dates.vl.json draws."""

import pandas as pd

from nextclose.reporting.style import INK, Style


def timeline(table: pd.DataFrame, lines: list[str], style: Style) -> pd.DataFrame:
    """The columns `lines` in long form, since dvc.yaml cannot know what the models are called."""
    return pd.concat(
        pd.DataFrame(
            {
                "target_date": table["target_date"],
                "line": line,
                "colour": INK if line == style.observed_column else style.pen(line).colour,
                "value": table[line],
            }
        )
        for line in lines
    )
