"""mlforecast's side of benchmarks/trees.py. It runs in an environment of its own."""

import json
import sys
import time

import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast


def main() -> None:
    file, job = sys.argv[1], json.loads(sys.argv[2])
    returns = pd.read_parquet(file)
    train = returns[returns["training"]].drop(columns="training")
    trees = LGBMRegressor(n_estimators=job["rounds"], **job["parameters"])
    model = MLForecast(trees, freq=1, lags=list(range(1, job["lookback"] + 1)))

    start = time.process_time()
    model.fit(train, static_features=[])
    trained = time.process_time()
    # One call forecasts from every origin, where cross_validation would loop over them.
    lags = model.preprocess(returns.drop(columns="training"), static_features=[])
    later = lags[~returns["training"][lags.index]]
    forecasts = model.models_["LGBMRegressor"].predict(later[model.ts.features_order_])
    end = time.process_time()
    error = float(((forecasts - later["y"]) ** 2).mean() ** 0.5)
    print(json.dumps({"train": trained - start, "forecast": end - trained, "rmse": error}))


if __name__ == "__main__":
    main()
