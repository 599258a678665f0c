"""What plots and the report share: each forecaster's colour, and the words for the values."""

from dataclasses import dataclass
from typing import Self

from nextclose.scoring.results import Verdicts

INK = "#1a1a1a"
# Okabe and Ito's colours, then three of Paul Tol's: both sets are safe for colour-blind readers.
COLOURS = [
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933",
    "#882255",
]  # fmt: skip
# Markers tell models apart in grey print, and when there are more models than colours.
MARKERS = "osD^vPX"


@dataclass(frozen=True)
class Pen:
    colour: str
    marker: str
    dashes: str = "-"


# Benchmarks are grey. The first pen is that of the reference, which ratios are taken to.
BENCHMARK_PENS = [
    Pen("#8c8c8c", "<", "--"),
    Pen("#595959", ">", ":"),
    Pen("#a89f8a", "p", "-."),
    Pen("#7d8b99", "h", ":"),
    Pen("#404040", "*", "-."),
    Pen("#b3b3b3", "d", "-"),
]


@dataclass(frozen=True)
class Style:
    """How a study's forecasters are drawn, and what its values are called."""

    models: tuple[str, ...]  # in the order of params.yaml, which sets their colours
    benchmarks: tuple[str, ...] = ("persistence",)  # the reference comes first
    error_name: str = "rmse"
    outcome_name: str = "close"
    kind: str = "price"  # data.kind
    currency: str | None = None
    horizon: int = 1

    @classmethod
    def of(cls, study: Verdicts, currency: str | None = None) -> Self:
        benchmarks = sorted(study.benchmarks, key=lambda name: name != study.reference)
        models = tuple(name for name in study.models if name not in benchmarks)
        names = study.error_name, study.outcome_name
        return cls(models, tuple(benchmarks), *names, study.kind, currency, study.test.horizon)

    @property
    def reference(self) -> str:
        return self.benchmarks[0]

    @property
    def noun(self) -> str:
        """What one row of the series is called."""
        return "close" if self.kind == "price" else "value"

    @property
    def unit(self) -> str:
        return self.currency or ("price units" if self.kind == "price" else "data units")

    @property
    def outcome(self) -> str:
        """What is forecast."""
        return self.noun if self.outcome_name == "close" else self.outcome_name.replace("_", " ")

    @property
    def observed_column(self) -> str:
        return f"observed_{self.outcome_name}"

    @property
    def is_ic(self) -> bool:
        """Whether scores are rank ICs, which stand wherever other questions have error ratios."""
        return self.error_name == "rank_ic"

    @property
    def score(self) -> str:
        return "rank IC" if self.is_ic else "error"

    @property
    def ratio_column(self) -> str:
        return self.error_name if self.is_ic else f"{self.error_name}_ratio"

    @property
    def error(self) -> str:
        return self.error_name.upper()

    @property
    def ratio_label(self) -> str:
        return "Rank IC" if self.is_ic else f"{self.error} ÷ {self.reference}'s"

    @property
    def all_steps(self) -> str:
        """Ends the title of a figure that covers every step, if there are several."""
        return f", steps 1 to {self.horizon}" if self.horizon > 1 else ""

    @property
    def first_step(self) -> str:
        """Ends the title of a figure that covers the first of several steps."""
        return ", step 1" if self.horizon > 1 else ""

    @property
    def outcome_label(self) -> str:
        if self.outcome_name == "variance":
            return "Yearly volatility" + " (%)" * (self.kind == "price")
        return self.label() if self.outcome_name == "close" else self.outcome.capitalize()

    def label(self, what: str = "") -> str:
        """An axis label in the series' own unit; by default that of the series itself."""
        return f"{what or self.noun.capitalize()} ({short(self.unit, 16)})"

    def pen(self, forecaster: str) -> Pen:
        if forecaster in self.benchmarks:
            return BENCHMARK_PENS[self.benchmarks.index(forecaster) % len(BENCHMARK_PENS)]
        place = self.models.index(forecaster)
        return Pen(COLOURS[place % len(COLOURS)], MARKERS[place % len(MARKERS)])


def short(text: str, most: int) -> str:
    """`text` on one line of at most so many characters. Long names often differ only at the end."""
    text = " ".join(text.split())
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"
