"""The `plot` block of params.yaml."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from nextclose.core.errors import StudyError
from nextclose.core.settings import Settings

Dpi = Annotated[int, Field(ge=50, le=600)]


class PlotSettings(Settings):
    zoom: Annotated[int, Field(ge=2)] = 60
    dpi: Dpi = 150
    series: str | None = None

    def drawn(self, tested: Sequence[str]) -> str:
        """Which of the `tested` series the plots of a single series show."""
        if self.series is not None and self.series not in tested:
            choices = ", ".join(tested[:8]) + (", ..." if len(tested) > 8 else "")
            raise StudyError(
                f"params.yaml: plot.series is {self.series!r}, but no series of that name has "
                f"test dates. Use null, or one of {choices}."
            )
        return self.series or tested[0]
