"""Chronos with a stand-in for the network and, in the slow tests, with the real one."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_study
from nextclose import study as library
from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.datasets.splits import split_rows
from nextclose.fitting.remembered import Remembered
from nextclose.models import chronos
from nextclose.preparing.windowing import make_rows
from nextclose.questions.close import Question

TINY = {"kind": "chronos", "checkpoint": "amazon/chronos-bolt-tiny", "context": 64}


def test_only_new_or_changed_origins_are_forecast(prices, monkeypatch, tmp_path):
    def mean_so_far(settings, weights, windows):
        return np.array([[windows.past(n).mean()] for n in range(len(windows))])

    def made(table, weights="a"):
        splits = split_rows(table, pd.Timestamp("2015-12-31"), None)
        rows, remembered = make_rows(Question(), None, splits), Remembered(tmp_path)
        model = ("m", chronos.Settings(kind="chronos"), {"sha256": weights})
        forecasts = remembered.forecasts(*model, rows, rows.origins(1), Engine())
        remembered.save()
        expected = table.groupby("series")["close"].expanding().mean()
        np.testing.assert_allclose(forecasts[:, 0], expected)
        return remembered.made

    monkeypatch.setattr(chronos, "predict", mean_so_far)
    table = prices(600, series=("AAA", "BBB"))
    assert made(table[table["date"] < table["date"].max()]) == 1198
    assert made(table) == 2
    table.loc[590, "close"] *= 1.01
    assert made(table) == 10
    assert made(table, weights="b") == 1200


def test_without_the_extra_one_line_says_what_to_do(prices, monkeypatch):
    monkeypatch.setattr(chronos, "find_spec", lambda name: None)
    with pytest.raises(
        StudyError, match=r"^models.m: Chronos is not installed. Run `make chronos`"
    ):
        run_study(Question(), prices(), {"m": TINY})


def test_offline_one_line_says_what_to_do(prices, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("a long\nstory")

    monkeypatch.setattr(chronos, "find_spec", lambda name: True)
    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(snapshot_download=offline))
    with pytest.raises(StudyError, match=r"could not be downloaded.*give a folder"):
        run_study(Question(), prices(), {"m": TINY})


def test_pickled_weights_are_never_loaded(prices, monkeypatch, tmp_path):
    monkeypatch.setattr(chronos, "find_spec", lambda name: True)
    for name in ("config.json", "pytorch_model.bin"):
        (tmp_path / name).touch()
    with pytest.raises(StudyError, match="Only safetensors are loaded"):
        run_study(Question(), prices(), {"m": TINY | {"checkpoint": str(tmp_path)}})


@pytest.mark.slow
def test_the_real_model_gives_its_makers_forecasts_and_is_remembered(new_study, prices, tmp_path):
    table = prices(300)
    study = new_study(table[:-1], models={"tiny": TINY})
    study.set({"split.train_end": "2015-10-30", "split.validation_end": "2015-12-31"})
    study.repro()
    study.commit()
    table.to_csv(tmp_path / "newer.csv", index=False)
    ahead = library.forecast(study.root, tmp_path / "newer.csv").set_index("model")
    study.nextclose("use", tmp_path / "newer.csv")
    assert ", 1 of them new." in study.dvc("repro")
    assert "released on 2024-11-26" in (study / "report.html").read_text(encoding="utf-8")

    import torch
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained(TINY["checkpoint"])
    _, median = pipeline.predict_quantiles(torch.tensor(table["close"].to_numpy()[-64:]).float(), 1)
    stored = pd.read_csv(study / "metrics/next.csv").set_index("model")
    for made in (ahead, stored):
        assert made.loc["tiny", "forecast"] == pytest.approx(median.item(), rel=1e-6)
