"""A network compiled into functions of one flat vector of weights.

A process compiles a network once and reuses it. Each fit resets the optimiser first, so its result
does not depend on what was fitted before.
"""

import math
import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, lru_cache
from typing import Any
from unittest.mock import patch

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.core.losses import training_losses
from nextclose.neural.backend import THREADS, graph, keras, tf
from nextclose.neural.batches import EMPTY, Batch, cut_runs, gather, grouped
from nextclose.neural.kinds import Build
from nextclose.neural.network import Network, Noise, Shape, Tensor
from nextclose.neural.optimiser import Optimiser
from nextclose.neural.settings import NetworkSettings
from nextclose.preparing.windows import Windows

# TensorFlow gets batches in chunks of about this many numbers, and at most this many batches.
CHUNK_NUMBERS, LARGEST_CHUNK = 1_000_000, 128
# Windows are forecast in padded blocks of this size. Matrix products round differently on rows
# beyond a multiple of 16, so padding keeps a forecast independent of its place in the block.
BLOCK = 256


class Compiled:
    def __init__(self, build: Callable[[], Network], loss: str) -> None:
        self._build, self.loss = build, loss
        # Values always come from the flat vector, so this copy's variables are never filled in.
        with keras.StatelessScope(initialize_variables=False):
            self.network = build()
        self._variables = self.network.named_variables()
        self._sizes = [math.prod(variable.shape) for variable in self._variables.values()]
        self.lock = threading.Lock()  # A fit holds this, since fits share the optimiser.
        self._run_outputs = graph(self._outputs)
        self._steps_graph = cache(self._make_steps_graph)

    @cached_property
    def optimiser(self) -> Optimiser:
        return Optimiser(sum(self._sizes))

    def initial_weights(self, seed: int) -> Tensor:
        # Keras seeds each initialiser from Python's global generator. Its public set_random_seed
        # is not enough: a Dask worker's other threads draw from that generator too, which would
        # change the weights from run to run. So Keras gets a generator of its own while it builds.
        with patch("keras.src.random.seed_generator.python_random", random.Random(seed)):
            variables = self._build().named_variables()
        return self.flat({name: variable.numpy() for name, variable in variables.items()})

    def current_weights(self) -> Tensor:
        return self.optimiser.weights.value.read_value()

    def flat(self, weights: Weights) -> Tensor:
        return tf.constant(np.concatenate([weights[name].ravel() for name in self._variables]))

    def named(self, flat: Tensor) -> Weights:
        parts = np.split(flat.numpy(), np.cumsum(self._sizes)[:-1])
        return {
            name: part.reshape(variable.shape)
            for (name, variable), part in zip(self._variables.items(), parts, strict=True)
        }

    def outputs(self, weights: Tensor, windows: Windows, *names: str) -> dict[str, np.ndarray]:
        """The network's outputs of these `names`, without dropout, with a row per window."""

        def block_outputs(runs: np.ndarray) -> dict[str, np.ndarray]:
            block = self._run_outputs(weights, gather(windows, runs))
            return {name: block[name].numpy()[runs != EMPTY] for name in names}

        run = self.network.forecast_run
        first, *rest = grouped(cut_runs(windows, run), BLOCK // run)
        # The first block runs alone, because Keras can only be traced by one thread at a time.
        parts = [block_outputs(first)]
        with ThreadPoolExecutor(THREADS) as threads:
            parts += threads.map(block_outputs, rest)
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def train(self, windows: Windows, batches: np.ndarray, xla: bool, shards: int = 1) -> float:
        """Update once for each of `batches`, (batches, runs, run). Return the summed loss."""
        loss = tf.constant(0.0)
        _, runs, run = batches.shape
        numbers = runs * (windows.lookback + run) * windows.rows.shape[1]
        size = min(max(CHUNK_NUMBERS // numbers, 1), LARGEST_CHUNK)
        for number, chunk in enumerate(grouped(batches, size)):
            # Divide each batch's runs among the shards: (batches, shards, runs per shard, run).
            dealt = grouped(chunk.swapaxes(0, 1), shards).transpose(2, 1, 0, 3)
            count = np.array(min(size, len(batches) - number * size), np.int32)
            loss = self._steps_graph(xla, shards > 1)(loss, gather(windows, dealt), count)
        return float(loss)

    def _make_steps_graph(self, xla: bool, sharded: bool) -> Callable[..., Tensor]:
        """A graph that trains on the first `count` batches of a chunk."""
        gradient_of = graph(self._gradient) if sharded else self._gradient
        # A network worth sharding may have millions of weights, which XLA updates in one pass.
        optimiser = self.optimiser
        update = graph(optimiser.update, xla=True) if sharded else optimiser.update

        def steps(loss: Tensor, chunk: Batch, count: Tensor) -> Tensor:
            def step(number: Tensor, loss: Tensor) -> tuple[Tensor, Tensor]:
                parts = []
                weights, done = self.current_weights(), tf.cast(optimiser.adam.iterations, tf.int32)
                fields = (tf.unstack(tf.gather(field, number)) for field in chunk)
                for place, shard in enumerate(zip(*fields, strict=True)):
                    seed = tf.stack([optimiser.dropout_seed + place, done])
                    parts.append(gradient_of(weights, seed, Batch(*shard), xla))
                return number + 1, loss + update(parts)

            # `count` is a tensor, so a short last chunk needs no compilation of its own.
            return tf.while_loop(
                lambda number, _: number < count, step, (0, loss), parallel_iterations=1
            )[1]

        return graph(steps, xla=xla, side_by_side=sharded)

    def _gradient(
        self, weights: Tensor, seed: Tensor, batch: Batch, xla: bool
    ) -> tuple[Tensor, ...]:
        """The gradient of the summed loss, that sum, and the number of targets in it."""
        values = self._split(weights)
        with self._holding(values):
            forecast = self.network.forward(batch, Noise(seed), xla)["forecast"]
        loss = tf.reduce_sum(training_losses(self.loss, forecast, batch.targets, tf) * batch.known)
        gradients = tf.gradients(loss, values, unconnected_gradients="zero")
        flat = tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], axis=0)
        return flat, loss, tf.reduce_sum(batch.known)

    def _outputs(self, weights: Tensor, batch: Batch) -> dict[str, Tensor]:
        with self._holding(self._split(weights)):
            return self.network.forward(batch, Noise(), xla=False)

    def _split(self, weights: Tensor) -> list[Tensor]:
        parts = zip(tf.split(weights, self._sizes), self._variables.values(), strict=True)
        return [tf.reshape(part, variable.shape) for part, variable in parts]

    def _holding(self, values: list[Tensor]) -> keras.StatelessScope:
        """A scope in which the network's variables have these values."""
        mapping = zip(self._variables.values(), values, strict=True)
        return keras.StatelessScope(mapping, initialize_variables=False)


def compiled(build: Build, settings: NetworkSettings, windows: Windows) -> Compiled:
    return _compiled(build, Shape.of(windows), windows.loss, **settings.architecture())


@lru_cache(maxsize=16)
def _compiled(build: Build, shape: Shape, loss: str, /, **architecture: Any) -> Compiled:
    return Compiled(lambda: build(shape, **architecture), loss)
