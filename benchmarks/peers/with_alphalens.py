"""Alphalens' figures for one model of a ranking study. benchmarks/ranking.py runs this."""

import sys

import pandas as pd
from alphalens import performance, utils


def main(study, model, count, folder):
    def read(name, date):
        return pd.read_csv(f"{study}/{name}", parse_dates=[date])

    tested = read("metrics/test_predictions.csv", "origin_date")
    prices = read("data/clean/prices.csv", "date").set_index(["date", "series"])["close"]
    step = int(tested["horizon"].max())
    factor = tested[tested["horizon"] == step].set_index(["origin_date", "series"])[model]
    # By default Alphalens drops extreme returns, which it finds with hindsight.
    data = utils.get_clean_factor_and_forward_returns(
        factor.sort_index(),
        prices.unstack().ffill(),
        quantiles=int(count),
        periods=[step],
        filter_zscore=None,
    )
    table = pd.DataFrame(
        {
            name: performance.mean_return_by_quantile(data, demeaned=demeaned)[0].iloc[:, 0]
            for name, demeaned in (("mean_return", False), ("excess_return", True))
        }
    )
    table["turnover"] = [
        performance.quantile_turnover(data["factor_quantile"], quantile, step).mean()
        for quantile in table.index
    ]
    table.to_csv(f"{folder}/quantiles.csv")
    ics = performance.factor_information_coefficient(data).dropna()
    ics.set_axis(["ic"], axis=1).to_csv(f"{folder}/ic.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
