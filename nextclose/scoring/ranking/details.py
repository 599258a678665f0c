"""What the ranking question adds to the results: ICs by date, quantiles and portfolios."""

import numpy as np
import pandas as pd

from nextclose.core.periods import TEST
from nextclose.datasets.panel import Panel
from nextclose.questions.contract import Lineup, by_model
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.ranking.portfolios import Fills, fills, trade
from nextclose.scoring.ranking.quantiles import quantile_figures, quantiles_of, wide
from nextclose.scoring.results import Evaluation, Universe
from nextclose.scoring.scores import next_table
from nextclose.scoring.significance import diebold_mariano, holm

# A series counts as delisted only if its last price is more than this many dates from the end.
LATE = 5


def add_ranking_details(result: Evaluation, scoring: Scoring) -> None:
    panel = Panel.of(scoring.histories)
    ics = Lineup(scoring.losses.cases, 1 - scoring.losses.values)
    _add_skill(result, scoring, ics)
    prices = fills(scoring.histories, panel, ics.cases["origin_date"].to_numpy().min())
    _add_ics_after_wait(result, scoring, panel, prices[0])
    _show_ics_for_ratios(result, scoring, ics)
    result.next = _latest_ranking(result, scoring)
    result.verdicts.universe = _universe(scoring, panel, result.scores)
    by_date = ics.cases[["origin_date", "target_date", "horizon", "ranked"]].join(ics.values)
    result.details |= {"ic": by_date, **_quantiles_and_portfolios(scoring, panel, prices)}


def skill_p_values(scoring: Scoring) -> pd.Series:
    """Each forecaster's mean rank IC against 0. Only a model's p-value allows for the ledger."""
    by_date, models = 1 - scoring.losses.grouped(["origin_date"]).mean(), list(scoring.models)
    above, _ = diebold_mariano(by_date.to_numpy().T, scoring.question.horizon)
    p_values = pd.Series(above, by_date.columns)
    p_values[models] = holm(p_values[models].to_numpy(), scoring.configurations)
    return p_values


def _add_skill(result: Evaluation, scoring: Scoring, ics: Lineup) -> None:
    by_date, p_values = ics.grouped(["origin_date"]).mean(), skill_p_values(scoring)
    information = (by_date.mean() / by_date.std()).fillna(0.0)
    for name, own in result.verdicts.models.items():
        own.add(ic_p_value=p_values[name], ic_ir=information[name])
        if own.ratio_low is not None and own.ratio_high is not None:
            own.add(ic_low=1 - own.ratio_high, ic_high=1 - own.ratio_low)
    result.verdicts.figures += ["ic_ir", "ic_p_value"]


def _add_ics_after_wait(result: Evaluation, scoring: Scoring, panel: Panel, first: Fills) -> None:
    """The rank IC with returns of the same length, from the first price that could be had."""
    cases = scoring.tested.cases
    bought = np.searchsorted(panel.dates, cases["origin_date"].to_numpy()) + first.wait
    sold, series = bought + cases["horizon"].to_numpy(), cases["series"].cat.codes.to_numpy()
    known = sold < len(panel.dates)
    returns = first.prices[sold * known, series] / first.prices[bought, series] - 1
    late = Lineup(cases.assign(observed=returns), scoring.tested.values)
    if known.any():
        losses = scoring.question.losses(late.where(pd.Series(known, cases.index)))
        for name, loss in losses.values.mean().dropna().items():
            result.verdicts.models[str(name)].add(rank_ic_after_wait=1 - loss)


def _show_ics_for_ratios(result: Evaluation, scoring: Scoring, ics: Lineup) -> None:
    """The shared tables compare ratios of losses, which mean nothing to a reader of ICs."""
    ratio, details = scoring.question.ratio_name, result.details
    steps = details["horizons"].rename(columns={ratio: "rank_ic"})
    groups = ics.grouped(["horizon"])
    information = by_model(groups.mean() / groups.std()).rename("ic_ir")
    steps = steps.assign(rank_ic=1 - steps["rank_ic"])
    details["horizons"] = steps.join(information, on=["horizon", "model"])
    pairs, means = details["pairs"].rename(columns={ratio: "rank_ic_lead"}), ics.values.mean()
    leads = means[pairs["model"]].to_numpy() - means[pairs["other"]].to_numpy()
    details["pairs"] = pairs.assign(rank_ic_lead=leads)


def _latest_ranking(result: Evaluation, scoring: Scoring) -> pd.DataFrame:
    """The series in the universe on the last date. Rank 1 is the one expected to do best."""
    cases, reference = scoring.lineup.cases, scoring.question.reference
    last = cases.loc[cases["ranked"], "origin_date"].max()
    latest = scoring.lineup.where(cases["ranked"] & (cases["origin_date"] == last))
    latest = Lineup(latest.cases, latest.values.drop(columns=reference))
    verdicts = pd.Series({name: own.verdict for name, own in result.verdicts.models.items()})
    table = next_table(scoring.question, scoring.histories, latest, verdicts).reset_index(drop=True)
    scores, count = table.groupby(["model", "horizon"])["forecast"], scoring.settings.quantiles
    table = table.assign(
        rank=scores.rank(method="min", ascending=False).astype(int),
        quantile=scores.transform(lambda own: quantiles_of(own.to_numpy()[None], count)[0]),
        verdict=table.pop("verdict"),
    )
    return table.sort_values(["model", "horizon", "rank", "series"])


def _universe(scoring: Scoring, panel: Panel, scores: pd.DataFrame) -> Universe:
    names = np.array([history.name for history in scoring.histories])
    ends = np.flatnonzero(np.diff(panel.series, append=-1))
    stopped = panel.date[ends] < len(panel.dates) - 1 - LATE
    in_test = panel.split[panel.date[ends]] == TEST
    starts = panel.date[np.append(0, ends[:-1] + 1)]
    counts = scoring.losses.cases["ranked"]
    cases = scoring.lineup.cases
    origins = cases["origin_date"].isin(scoring.one_step.cases["origin_date"].unique())
    eligible = (origins & cases["ranked"] & (cases["horizon"] == 1)).sum()
    validated = scores[(scores["split"] == "validation") & scores["model"].isin(scoring.models)]
    means = validated.groupby("model", sort=False)["rank_ic"].mean()
    return Universe(
        fewest=counts.min(),
        most=counts.max(),
        listed=int(np.sum(starts > LATE)),
        stopped=int(stopped.sum()),
        stopped_in_test=names[stopped & in_test].tolist(),
        unscored=1 - len(scoring.one_step.cases) / eligible,
        quantiles=scoring.settings.quantiles,
        picked=str(means.idxmax()) if len(means) else None,
    )


def _quantiles_and_portfolios(
    scoring: Scoring, panel: Panel, prices: list[Fills]
) -> dict[str, pd.DataFrame]:
    """Portfolios follow the forecasts for the last step, since they are held for that long."""
    tested, count = scoring.tested, scoring.settings.quantiles
    names, tables = tested.values.columns.drop(scoring.question.reference), {}
    for step in np.unique(tested.cases["horizon"]):
        own = tested.where(tested.cases["horizon"] == step)
        places = np.searchsorted(panel.dates, own.cases["origin_date"].to_numpy())
        origins = slice(places.min(), places.max() + 1)
        dates = panel.dates[origins]
        returns = wide(own, own.cases["observed"], dates)
        quantiles = {n: quantiles_of(wide(own, own.values[n], dates), count) for n in names}
        for name in names:
            tables[name, step] = quantile_figures(quantiles[name], returns, count, step)
    table = pd.concat(tables, names=["model", "horizon"]).reset_index(["model", "horizon"])
    portfolios = trade(scoring, panel.dates, prices, origins, quantiles)
    return {"quantiles": table.reset_index(drop=True), **portfolios}
