"""Keras's Adam with weight decay and clipping.

It updates all weights as one flat vector, which is quicker than updating each matrix in turn.
"""

import math

from nextclose.neural.backend import keras, tf
from nextclose.neural.network import Tensor
from nextclose.neural.settings import NetworkSettings


class Optimiser:
    """The state of a fit. Settings are variables, so that new values need no new compilation."""

    def __init__(self, size: int) -> None:
        self.weights = keras.Variable("zeros", (size,))
        self.weight_decay, self.clip_norm = tf.Variable(0.0), tf.Variable(0.0)
        self.dropout_seed = tf.Variable(0)
        self.adam = keras.optimizers.Adam()
        self.adam.build([self.weights])

    def reset(self, weights: Tensor, settings: NetworkSettings, dropout_seed: int) -> None:
        for variable in self.adam.variables:
            variable.assign(tf.zeros_like(variable))
        self.weights.assign(weights)
        self.adam.learning_rate.assign(settings.learning_rate)
        self.weight_decay.assign(settings.weight_decay)
        self.clip_norm.assign(settings.clip_norm or math.inf)
        self.dropout_seed.assign(dropout_seed)

    def update(self, shards: list[tuple[Tensor, ...]]) -> Tensor:
        """Take one step, given each shard's (gradient, loss, count). Return the summed loss."""
        gradient, loss, count = (sum(rest, first) for first, *rest in zip(*shards, strict=True))
        norm = tf.sqrt(tf.reduce_sum(tf.square(gradient)))
        scale = tf.minimum(1 / tf.maximum(count, 1.0), self.clip_norm / norm)
        # Keras takes its own decay and clipping as constants, which a search would recompile for.
        self.weights.assign(self.weights * (1 - self.weight_decay * self.adam.learning_rate.value))
        self.adam.apply([gradient * scale])
        return loss
