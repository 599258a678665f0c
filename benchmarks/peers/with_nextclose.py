"""A task in nextclose. As for the peers, the clock starts once the network has its weights."""

import time
from unittest.mock import patch

import numpy as np

from benchmarks.peers.jobs import Outcome, Task
from nextclose.models.contract import model_code, parse_model
from nextclose.preparing.windows import Windows


def windows(values: np.ndarray, lookback: int, first_target: int, stop: int) -> Windows:
    origins = np.arange(first_target, stop) - 1
    ahead = np.empty((len(values), 1, 0), np.float32)
    return Windows(values, ahead, origins, values[origins + 1, :1], 0 * origins, 1, lookback)


def run(task: Task) -> Outcome:
    network, values = task.network, np.ascontiguousarray(task.load())
    settings = parse_model("model", network.as_params(task.epochs) | {"input": "returns"})
    model = model_code(network.kind)
    train = windows(values, network.lookback, network.lookback, task.train_end)
    stamps = []  # one before the first epoch, and one after each
    with patch("nextclose.core.progress.report", lambda _: stamps.append(time.perf_counter())):
        fit = model.fit(settings, train, None, task.seed)
    seconds = stamps[-1] - stamps[0]
    test = windows(values, network.lookback, task.start, task.stop)
    forecasts = model.predict(settings, fit.weights, test).ravel().tolist()
    return Outcome(seconds, task.epochs * network.updates_per_epoch(task.train_end), forecasts)
