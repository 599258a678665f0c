"""The Temporal Fusion Transformer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from nextclose.core.errors import StudyError
from nextclose.models import tft
from nextclose.models.contract import parse_model
from nextclose.neural.backend import tf
from nextclose.neural.batches import grouped
from nextclose.neural.compiled import compiled

BLOCK = {"kind": "tft", "input": "returns", "lookbacks": [4], "hidden_size": 8, "heads": 2}


def settings_with(**changes):
    return parse_model("tft", BLOCK | changes)


class Paper:
    """The paper's equations for one window, written out slowly, with none of the short cuts."""

    def __init__(self, weights):
        self.blocks = {}
        for name, array in weights.items():
            self.blocks.setdefault(name.split(".")[0], []).append(array.astype(float))

    def block(self, name):
        return iter(self.blocks[name])

    @staticmethod
    def linear(w, x):
        return x @ next(w) + next(w).ravel()

    def gate(self, w, x, skip):
        gamma, beta = next(w).ravel(), next(w).ravel()
        total = skip + expit(self.linear(w, x)) * self.linear(w, x)
        centred = total - total.mean(-1, keepdims=True)
        return centred / np.sqrt(total.var(-1, keepdims=True) + 1e-3) * gamma + beta

    def grn(self, w, x, context=None, projected=False):
        shift = 0 if context is None else context @ next(w)
        hidden = self.linear(w, x) + shift
        skip = self.linear(w, x) if projected else x
        return self.gate(w, self.linear(w, np.where(hidden > 0, hidden, np.expm1(hidden))), skip)

    def select(self, name, x, context):
        own, shared = self.blocks[name][:12], self.blocks[name][12:]
        embedded, processed = [], []
        for variable in range(x.shape[1]):
            w = iter([array[variable] for array in own])
            embedded.append(self.linear(w, x[:, [variable]]))
            processed.append(self.grn(w, embedded[-1]))
        weights = softmax(self.grn(iter(shared), np.hstack(embedded), context, True), axis=1)
        return np.einsum("tv,vtw->tw", weights, processed), weights

    @staticmethod
    def lstm(w, steps, h, c):
        kernel, recurrent, bias, outputs = next(w), next(w), next(w), []
        for x in steps:
            i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            outputs.append(h := expit(o) * np.tanh(c))
        return np.array(outputs), h, c

    def attend(self, x, heads):
        query, key, value, out = self.blocks["attention"]
        mask = np.triu(np.full((len(x), len(x)), -np.inf), 1)
        each = [
            softmax(q @ k.T / np.sqrt(q.shape[1]) + mask, axis=1)
            for q, k in zip(np.hsplit(x @ query, heads), np.hsplit(x @ key, heads), strict=True)
        ]
        return np.mean([a @ (x @ value) for a in each], axis=0) @ out, np.mean(each, axis=0)

    def run(self, rows, calendar, series, heads, layers):
        w = self.block("static_encoder")
        embedding = next(w)[series]
        static = self.grn(w, embedding)
        selection, enrichment, h, c = (self.grn(w, static) for _ in range(4))
        position = np.arange(1, len(calendar) + 1)[:, None] / len(calendar)
        past, importance = self.select("past_selection", rows, selection)
        ahead, _ = self.select("ahead_selection", np.hstack([position, calendar]), selection)
        encoded, decoded, encoder, decoder = past, ahead, *map(self.block, ("encoder", "decoder"))
        for _ in range(layers):
            encoded, *state = self.lstm(encoder, encoded, h, c)
            decoded, *_ = self.lstm(decoder, decoded, *state)
        both, skip = np.vstack([encoded, decoded]), np.vstack([past, ahead])
        local = self.gate(self.block("lstm_gate"), both, skip)
        enriched = self.grn(self.block("static_enrichment"), local, enrichment)
        attended, attention = self.attend(enriched, heads)
        gated = self.gate(self.block("attention_gate"), attended, enriched)
        fused = self.grn(self.block("feed_forward"), gated)
        final = self.linear(
            self.block("output"), self.gate(self.block("output_gate"), fused, local)
        )
        steps = len(rows)
        return final[steps:, 0], importance.mean(axis=0), attention[steps:, :steps].mean(axis=0)


@pytest.fixture(scope="module")
def scrambled(windows):
    """A pooled TFT with every part in use and random weights."""
    data = windows(40, features=3, horizon=3, calendar=2, series_count=2)
    settings = settings_with(layers=2, dropout=0.0, clip_norm=None)
    code = compiled(tft.build, settings, data)
    size = code.initial_weights(0).shape
    weights = tf.constant(np.random.default_rng(0).normal(0, 0.5, size), tf.float32)
    return data, settings, code, weights


def by_the_paper(weights, data):
    paper = Paper(weights)
    given = zip(data.values(), data.ahead[data.origins], data.series, strict=True)
    results = [paper.run(*window, heads=2, layers=2) for window in given]
    return [np.array(part) for part in zip(*results, strict=True)]


def test_matches_the_equations_of_the_paper(scrambled):
    data, _, code, weights = scrambled
    outputs = code.outputs(weights, data, "forecast", "importance", "attention")
    expected = by_the_paper(code.named(weights), data)
    for name, values in zip(outputs, expected, strict=True):
        assert values.std(axis=0).min() > 1e-4
        np.testing.assert_allclose(outputs[name], values, atol=2e-5)


def test_the_gradient_of_every_block_matches_finite_differences(scrambled):
    data, settings, code, weights = scrambled
    data = data.take(slice(16, 24))
    batch = grouped(np.arange(8).reshape(2, 4), 2)
    code.optimiser.reset(weights, settings, 0)
    code.train(data, batch, xla=False)
    (momentum,) = (each for each in code.optimiser.adam.variables if "momentum" in each.name)
    gradient = code.named(momentum * 10)  # after one step, Adam holds a tenth of it
    named = {name: array.astype(float) for name, array in code.named(weights).items()}

    def loss(direction, step):
        moved = named | {name: named[name] + step * way for name, way in direction.items()}
        return np.mean((by_the_paper(moved, data)[0] - data.targets) ** 2)

    random = np.random.default_rng(1)
    for block in code.network.blocks():
        own = [name for name in named if name.startswith(f"{block.name}.")]
        direction = {name: random.normal(size=named[name].shape) for name in own}
        slope = (loss(direction, 1e-6) - loss(direction, -1e-6)) / 2e-6
        ours = sum(np.sum(gradient[name] * direction[name]) for name in own)
        assert ours == pytest.approx(slope, rel=5e-3), block.name


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_ranks_the_one_informative_covariate_of_twenty_first(windows, seed):
    data = windows(1500, features=20, seed=seed)
    settings = settings_with(hidden_size=16, heads=4, epochs=10, learning_rate=0.003)
    fit = tft.fit(settings, data.take(slice(1200)), data.take(slice(1200, None)), seed)
    explanation = tft.explain(settings, fit.weights, data.take(slice(1200, None)))
    assert explanation["importance"].argmax() == 19
    assert [len(shares) for shares in explanation.values()] == [20, 4]
    assert [shares.sum() for shares in explanation.values()] == pytest.approx([1, 1])


def test_uses_the_series_and_each_steps_own_calendar(windows):
    data = windows(1200, features=1, horizon=2, calendar=1, series_count=2)
    level = np.where(data.series, 0.7, -0.7)[:, None]
    targets = level + 0.7 * data.ahead[data.origins, :, 0]
    data = replace(data, targets=targets.astype(np.float32))
    settings = settings_with(epochs=10, patience=None, learning_rate=0.01)
    fit = tft.fit(settings, data.take(np.arange(1200) % 600 < 500), None, 1)
    unseen = data.take(np.arange(1200) % 600 >= 500)
    # Either source alone would leave 0.49.
    assert np.mean((tft.predict(settings, fit.weights, unseen) - unseen.targets) ** 2) < 0.1


def test_heads_must_divide_the_hidden_size():
    with pytest.raises(StudyError, match=r"models\.tft: hidden_size 8 .* 3 heads"):
        settings_with(heads=3)
