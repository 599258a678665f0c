"""Scalers and preprocessing steps: fitted by scikit-learn, then kept as plain numbers."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from nextclose.core.settings import Settings
from nextclose.inputs.cross_section import BY_DATE, within_dates

Scaler = Literal["standard", "minmax", "robust"]
Quantile = Annotated[float, Field(ge=0, le=1)]

OWN_KEYS = {"cov_select": {"k", "method"}, "pca": {"k"}, "winsor": {"lower", "upper"}}


class StepSettings(Settings):
    kind: Literal[
        "cov_select", "zscore", "minmax", "winsor", "pca", "rank_by_date", "zscore_by_date"
    ]
    mode: Literal["overwrite", "append"] = "overwrite"
    k: PositiveInt | None = None
    method: Literal["spearman", "pearson"] = "spearman"
    lower: Quantile = 0.01
    upper: Quantile = 0.99

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        own = OWN_KEYS.get(self.kind, set())
        for key in sorted(self.model_fields_set - own - {"kind", "mode"}):
            raise ValueError(f"{self.kind} has no setting called {key}. Remove it")
        if "k" in own and self.k is None:
            raise ValueError(f"{self.kind} needs k, the number of features to keep. Add it")
        if self.lower >= self.upper:
            raise ValueError(
                f"lower is {self.lower} and upper {self.upper}. Make lower the smaller"
            )
        return self


class Step(Settings):
    """A fitted step. It takes `columns`, then clips, centres, scales and projects them.

    Each of those operations is skipped if its fields are None.
    """

    kind: str
    append: bool = False
    columns: list[str]
    outputs: list[str]
    correlation: list[float] | None = None  # each selected column's, with the target
    common: list[str] | None = None  # the same for all series, so a step by date passes them on
    low: list[float] | None = None
    high: list[float] | None = None
    centre: list[float] | None = None
    scale: list[float] | None = None
    explained_variance: list[float] | None = None
    components: list[list[float]] | None = None

    def apply(self, table: pd.DataFrame, rows: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each row of the result depends on that row of `table` alone, to the last bit.

        A step by date also draws on the other rows of that date, which it finds in `rows`.
        """
        values = table[self.columns].to_numpy()
        if self.kind in BY_DATE:
            assert rows is not None
            values = within_dates(self.kind, values, rows, np.isin(self.columns, self.common or []))
        result = pd.DataFrame(self.transform(values), table.index, self.outputs, copy=False)
        return pd.concat([table, result], axis=1) if self.append else result

    def transform(self, values: np.ndarray) -> np.ndarray:
        """The fitted operations alone, on `values` (R, F) in the order of `columns`."""
        if self.low is not None:
            values = np.clip(values, self.low, self.high)
        if self.centre is not None:
            values = values - self.centre
        if self.scale is not None:
            values = values / self.scale
        if self.components is not None:
            # Not a matrix product, whose rounding depends on the number of rows.
            values = np.einsum("rf,cf->rc", np.ascontiguousarray(values), np.array(self.components))
        return values


def unselected(features: list[str], steps: list[Step]) -> list[str]:
    """The `features` that have no part in what comes out of `steps`."""
    final = features
    for step in steps:
        final = [*final, *step.outputs] if step.append else step.outputs
    needed = set(final)
    for step in reversed(steps):
        if step.components is None:
            pairs = zip(step.columns, step.outputs, strict=True)
            sources = {column for column, output in pairs if output in needed}
        else:
            sources = set() if needed.isdisjoint(step.outputs) else set(step.columns)
        needed = needed | sources if step.append else sources
    return [name for name in features if name not in needed]


def fit_scaler(kind: Scaler, train: pd.DataFrame) -> Step:
    """Fit to `train`, passing over missing values."""
    from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

    values = train.to_numpy()
    if kind == "standard":
        scaler = StandardScaler().fit(values)
        centre, scale = scaler.mean_, scaler.scale_
    elif kind == "minmax":
        scaler = MinMaxScaler().fit(values)
        centre, scale = scaler.data_min_, 1 / scaler.scale_
    else:
        scaler = RobustScaler().fit(values)
        centre, scale = scaler.center_, scaler.scale_
    names = list(train.columns)
    return Step(
        kind=kind, columns=names, outputs=names, centre=centre.tolist(), scale=scale.tolist()
    )


def fit_step(settings: StepSettings, train: pd.DataFrame, target: pd.Series, number: int) -> Step:
    """Fit the `number`th step. `target` is what each row is used to forecast; NaN if unknown."""
    names = list(train.columns)
    if settings.kind == "cov_select":
        step = _select(settings, train[target.notna()], target.dropna())
    elif settings.kind == "pca":
        step = _principal_components(settings, train)
    elif settings.kind in BY_DATE:
        step = Step(kind=settings.kind, columns=names, outputs=names)
    elif settings.kind == "winsor":
        shares = [settings.lower, settings.upper]
        low, high = np.transpose([np.quantile(own, shares) for _, own in train.items()]).tolist()
        step = Step(kind="winsor", columns=names, outputs=names, low=low, high=high)
    else:
        step = fit_scaler("standard" if settings.kind == "zscore" else "minmax", train)
    if settings.mode == "overwrite":
        return step
    outputs = [f"{name} (step {number})" for name in step.outputs]
    return step.model_copy(update={"append": True, "outputs": outputs})


def _select(settings: StepSettings, train: pd.DataFrame, target: pd.Series) -> Step:
    from sklearn.feature_selection import r_regression

    if settings.method == "spearman":
        train, target = train.rank(), target.rank()
    with np.errstate(all="ignore"):
        correlation = np.nan_to_num(r_regression(train, target), posinf=0, neginf=0)
    best = np.argsort(-np.abs(correlation), kind="stable")[: settings.k]
    names = list(train.columns[best])
    return Step(
        kind="cov_select", columns=names, outputs=names, correlation=correlation[best].tolist()
    )


def _principal_components(settings: StepSettings, train: pd.DataFrame) -> Step:
    from sklearn.decomposition import PCA

    with np.errstate(all="ignore"):
        pca = PCA(svd_solver="covariance_eigh").fit(train.to_numpy())
    shares = np.nan_to_num(pca.explained_variance_ratio_)
    # Components beyond the data's rank are rounding noise, which a later scaler would blow up.
    count = max(1, int(np.sum(shares[: settings.k] > 1e-12)))
    return Step(
        kind="pca",
        columns=list(train.columns),
        outputs=[f"pc_{i + 1}" for i in range(count)],
        centre=pca.mean_.tolist(),
        explained_variance=shares[:count].tolist(),
        components=pca.components_[:count].tolist(),
    )
