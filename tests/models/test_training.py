"""The shared training loop."""

import importlib
import random
import sys
from dataclasses import replace

import numpy as np
import pytest

from nextclose.core import progress
from nextclose.core.errors import StudyError
from nextclose.models import gru, lstm, rnn
from nextclose.neural.backend import keras, tf
from nextclose.neural.batches import EMPTY, cut_runs, shuffled_batches
from nextclose.neural.compiled import compiled
from nextclose.neural.network import Noise
from nextclose.neural.training import fit_network


def settings_with(**changes):
    return lstm.Settings(kind="lstm", input="returns", lookbacks=[4], units=6, **changes)


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # raised inside Keras
@pytest.mark.parametrize(
    ("model", "layer", "xla", "shards", "options"),
    [
        (lstm, "LSTM", False, 1, {"layers": 2, "weight_decay": 0.5, "clip_norm": 0.3}),
        (lstm, "LSTM", True, 1, {"layers": 2}),
        (lstm, "LSTM", False, 2, {"clip_norm": 0.3}),
        (gru, "GRU", True, 1, {}),
        (rnn, "SimpleRNN", False, 1, {}),
    ],
)
def test_gives_the_weights_of_keras_fit_on_the_same_batches(
    windows, model, layer, xla, shards, options
):
    # More batches than one chunk, a short last batch, and a size that two shards cannot halve.
    data = windows(600, horizon=2)
    settings = settings_with(batch_size=17, learning_rate=0.01, **options)
    batches = shuffled_batches(data, 17, 1, np.random.default_rng(0))
    code = compiled(model.build, settings, data)
    start = code.initial_weights(1)
    code.optimiser.reset(start, settings, 0)
    loss = code.train(data, batches, xla, shards)
    trained = code.current_weights()

    stack = [
        getattr(keras.layers, layer)(6, return_sequences=depth < settings.layers - 1)
        for depth in range(settings.layers)
    ]
    plain = keras.Sequential([keras.Input((4, 2)), *stack, keras.layers.Dense(2)])
    plain.set_weights(list(code.named(start).values()))
    optimiser = keras.optimizers.AdamW(
        0.01, weight_decay=settings.weight_decay, global_clipnorm=settings.clip_norm
    )
    plain.compile(optimiser, "mse", jit_compile=False)
    order = batches[batches != EMPTY]
    history = plain.fit(data.values()[order], data.targets[order], 17, shuffle=False, verbose=0)

    pairs = zip(code.named(trained).values(), code.named(start).values(), strict=True)
    for (ours, before), theirs in zip(pairs, plain.get_weights(), strict=True):
        assert np.abs(ours - before).max() > 1e-3
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
    assert loss / data.targets.size == pytest.approx(history.history["loss"][0], 1e-4)


def test_dropout_is_the_same_with_and_without_xla(windows):
    data, settings = windows(200), settings_with(layers=2, dropout=0.3, learning_rate=0.01)
    code = compiled(lstm.build, settings, data)
    batches = shuffled_batches(data, 32, 1, np.random.default_rng(0))

    def trained(seed, xla):
        code.optimiser.reset(code.initial_weights(1), settings, seed)
        code.train(data, batches, xla)
        return code.current_weights()

    np.testing.assert_allclose(trained(1, False), trained(1, True), atol=2e-5)
    assert np.abs(trained(1, False) - trained(2, False)).max() > 1e-3


def test_dropout_zeroes_its_share_keeps_the_mean_and_never_repeats_a_mask():
    ones, noise = tf.ones((333, 301)), Noise(tf.constant([1, 2]))
    first, second = (noise.drop(ones, 0.1).numpy() for _ in range(2))
    next_step = Noise(tf.constant([1, 3])).drop(ones, 0.1).numpy()
    assert np.mean(first == 0) == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    for other in (second, next_step):
        assert np.mean((first == 0) & (other == 0)) == pytest.approx(0.01, abs=0.003)
    assert Noise().drop(ones, 0.1) is ones


def test_a_network_that_learns_nothing_useful_forecasts_drift(windows):
    data, settings = windows(), settings_with(patience=2)
    contrary = replace(data, targets=-data.targets)
    fit = lstm.fit(settings, data, contrary, 1)
    assert [entry["epoch"] for entry in fit.record["history"]] == [0, 1, 2]
    assert fit.frozen == {"epochs": 0, "patience": None}
    assert not lstm.predict(settings, fit.weights, data).any()


def test_the_best_epoch_is_restored(windows):
    data, settings = windows(), settings_with(patience=2, learning_rate=0.005)
    # Validation favours half the signal, which training passes on its way.
    halved = replace(data, targets=data.targets / 2)
    fit = lstm.fit(settings, data, halved, 1)
    losses = [entry["validation_loss"] for entry in fit.record["history"]]
    assert 0 < fit.record["best_epoch"] == np.argmin(losses) == len(losses) - 3
    errors = lstm.predict(settings, fit.weights, data) - halved.targets
    assert np.mean(errors**2) == pytest.approx(min(losses), 1e-5)


def test_without_patience_every_epoch_runs_and_is_reported(windows, monkeypatch):
    data, lines = windows(), []
    monkeypatch.setattr(progress, "report", lines.append)
    contrary = replace(data, targets=-data.targets)
    fit = lstm.fit(settings_with(epochs=5, patience=None), data, contrary, 1)
    assert fit.record["best_epoch"] == 5
    assert [line.split(",")[0] for line in lines] == [f"epoch {n} of 5" for n in range(6)]


def test_seeds_differ(windows):
    first, second = (lstm.fit(settings_with(epochs=0), windows(), None, seed) for seed in (1, 2))
    assert not np.allclose(first.weights["lstm_1.0.kernel"], second.weights["lstm_1.0.kernel"])


def test_a_network_is_traced_once_for_any_length_seed_and_learning_rate(windows):
    traces = []

    def build(shape, **architecture):
        network = lstm.build(shape, **architecture)
        forward = network.forward
        network.forward = lambda *given, **named: traces.append(1) or forward(*given, **named)
        return network

    for count, rate in [(100, 0.01), (1500, 0.002), (7, 0.1)]:
        data = windows(count)
        fit_network(build, settings_with(epochs=1, learning_rate=rate), data, data, count)
    assert len(traces) == 2  # training and forecasting


def test_a_diverging_loss_names_the_learning_rate(windows):
    with pytest.raises(StudyError, match=r"epoch 1.*diverged at learning_rate 1e\+30.*lower it"):
        lstm.fit(settings_with(learning_rate=1e30), windows(), windows(), 1)


def test_a_missing_value_names_the_input(windows):
    data = windows()
    data.rows[50, 0] = np.nan
    with pytest.raises(StudyError, match=r"missing or infinite values.*inputs\.returns"):
        lstm.fit(settings_with(patience=None), data, None, 1)


@pytest.mark.parametrize(("batch_size", "run"), [(64, 8), (50, 5), (16, 4), (13, 1), (1, 1)])
def test_an_epoch_holds_each_window_once_in_unbroken_runs(windows, batch_size, run):
    data = windows(500, series_count=3).take(np.arange(500) % 37 != 0)
    batches = shuffled_batches(data, batch_size, 8, np.random.default_rng(0))
    assert batches.shape[1:] == (batch_size // run, run)
    assert sorted(batches[batches != EMPTY]) == list(range(len(data)))
    for numbers in batches.reshape(-1, run):
        assert (np.diff(data.origins[numbers[numbers != EMPTY]]) == 1).all()


def test_a_run_never_joins_two_series(windows):
    data = windows(10, series_count=2, lookback=1)
    assert cut_runs(data, 4).tolist() == [
        [0, 1, 2, 3],
        [4, -1, -1, -1],
        [5, 6, 7, -1],
        [8, 9, -1, -1],
    ]


def test_tensorflow_can_be_set_up_twice(windows):
    before = lstm.fit(settings_with(epochs=1), windows(), None, 1).record["history"]
    importlib.reload(sys.modules["nextclose.neural.backend"])
    assert lstm.fit(settings_with(epochs=1), windows(), None, 1).record["history"] == before


def test_first_weights_do_not_depend_on_who_else_draws_random_numbers(windows):
    def disturbed(shape, **architecture):
        for _ in range(random.SystemRandom().randint(1, 1000)):  # as another thread might
            random.random()
        return lstm.build(shape, **architecture)

    first, second = (
        fit_network(build, settings_with(epochs=0), windows(), None, 1).weights
        for build in (lstm.build, disturbed)
    )
    np.testing.assert_equal(first, second)


def test_tensorflow_running_out_of_memory_is_a_memory_error(windows):
    def build(shape, **architecture):
        return tf.ones((2**28, 2**28))

    with pytest.raises(MemoryError):
        fit_network(build, settings_with(), windows(), None, 1)


@pytest.mark.parametrize(("loss", "best"), [("squared_error", 0.0), ("qlike", np.log(np.cosh(1)))])
def test_a_network_minimises_the_loss_of_its_windows(windows, loss, best):
    # Targets are -1 or 1. Squared error is lowest at their mean, and QLIKE at log(mean(exp)).
    data = windows(200)
    targets = np.resize(np.float32([-1, 1]), (200, 1))
    data = replace(data, rows=data.rows * 0, targets=targets, loss=loss)
    settings = settings_with(epochs=80, patience=None, batch_size=256, learning_rate=0.02)
    fit = lstm.fit(settings, data, data, 1)
    np.testing.assert_allclose(lstm.predict(settings, fit.weights, data), best, atol=0.02)
    untrained, first = fit.record["history"][:2]
    at_baseline = np.cosh(1) - 1 if loss == "qlike" else 1
    assert [untrained["validation_loss"], first["train_loss"]] == pytest.approx([at_baseline] * 2)
    assert ("QLIKE" in fit.record["loss"]) == (loss == "qlike")
