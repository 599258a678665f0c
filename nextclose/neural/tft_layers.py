"""The blocks of the Temporal Fusion Transformer (Lim et al., 2021, section 4).

Sequences are time-major, (T, B, width), which is how the LSTM operation takes them.
"""

import math

from nextclose.neural.backend import keras, tf
from nextclose.neural.network import Noise, Tensor, fused_lstm

NORM_EPSILON = 1e-3  # Keras's default for layer normalisation


class Block(keras.layers.Layer):
    """A layer whose weights exist from the start. With `copies`, it is that many layers in one.

    Copies take inputs (copies, N, width) and run as one batched matrix product.
    """

    def __init__(self, name: str, copies: int | None = None) -> None:
        super().__init__(name=name)
        self.copies = () if copies is None else (copies,)
        self.built = True

    def matrix(self, name: str, rows: int, columns: int, fans: int | None = None) -> keras.Variable:
        """A matrix with Glorot uniform initialisation. `fans` is fan-in plus fan-out."""
        limit = math.sqrt(6 / (fans or rows + columns))
        start = keras.initializers.RandomUniform(-limit, limit)
        return self.add_weight((*self.copies, rows, columns), start, name=name)

    def vector(self, name: str, width: int, start: str = "zeros") -> keras.Variable:
        shape = (*self.copies, 1, width) if self.copies else (width,)
        return self.add_weight(shape, start, name=name)


class Linear(Block):
    def __init__(self, name: str, inputs: int, outputs: int, copies: int | None = None) -> None:
        super().__init__(name, copies)
        self.kernel = self.matrix("kernel", inputs, outputs)
        self.bias = self.vector("bias", outputs)

    def forward(self, x: Tensor) -> Tensor:
        y = tf.matmul(x, self.kernel)
        return y + self.bias if self.copies else tf.nn.bias_add(y, self.bias)


class GateAddNorm(Block):
    """LayerNorm(skip + GLU(dropout(x))): a skip connection that can switch its branch off."""

    def __init__(
        self, name: str, inputs: int, outputs: int, dropout: float, copies: int | None = None
    ) -> None:
        super().__init__(name, copies)
        self.dropout = dropout
        self.gate = Linear("gate", inputs, outputs, copies)
        self.value = Linear("value", inputs, outputs, copies)
        self.gamma = self.vector("gamma", outputs, "ones")
        self.beta = self.vector("beta", outputs)

    def forward(self, x: Tensor, skip: Tensor, noise: Noise) -> Tensor:
        x = noise.drop(x, self.dropout)
        total = skip + tf.sigmoid(self.gate.forward(x)) * self.value.forward(x)
        centred = total - tf.reduce_mean(total, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + NORM_EPSILON) * self.gamma + self.beta


class GatedResidual(Block):
    """The gated residual network (GRN), on rows (N, width), with an optional context."""

    def __init__(self, name: str, width: int, dropout: float, context: bool = False) -> None:
        super().__init__(name)
        self.first = Linear("first", width, width)
        self.context = self.matrix("context", width, width) if context else None
        self.second = Linear("second", width, width)
        self.gate = GateAddNorm("gate", width, width, dropout)

    def forward(self, x: Tensor, noise: Noise, context: Tensor | None = None) -> Tensor:
        hidden = with_context(self.first.forward(x), context, self.context)
        return self.gate.forward(self.second.forward(tf.nn.elu(hidden)), x, noise)


def with_context(x: Tensor, context: Tensor | None, kernel: Tensor | None) -> Tensor:
    """`x` (T * B, width) plus, at every step, the projection of `context` (B, width)."""
    if context is None:
        return x
    return x + tf.tile(tf.matmul(context, kernel), [x.shape[0] // context.shape[0], 1])


class VariableSelection(Block):
    """Embeds each variable, passes it through a GRN of its own, and takes a weighted mean."""

    def __init__(self, name: str, variables: int, width: int, dropout: float, context: bool):
        super().__init__(name)
        self.embedding = Linear("embedding", 1, width, variables)
        self.first = Linear("first", width, width, variables)
        self.second = Linear("second", width, width, variables)
        self.gate = GateAddNorm("gate", width, width, dropout, variables)
        self.weighting = (
            Weighting("weighting", variables, width, dropout, context) if variables > 1 else None
        )

    def forward(self, x: Tensor, noise: Noise, context: Tensor | None) -> tuple[Tensor, Tensor]:
        """For rows `x` (N, variables): their blend (N, width) and its weights (N, variables)."""
        slope, level = self.embedding.kernel, self.embedding.bias
        # An embedding is linear in its variable, and so is a linear layer applied to it. Applying
        # the layer to the slope and the intercept costs far less than applying it to every row.
        line = tf.concat([slope, level], axis=1)
        columns = tf.stack([tf.transpose(x), tf.ones(x.shape[::-1])], axis=-1)
        first = tf.concat([tf.matmul(slope, self.first.kernel), self.first.forward(level)], axis=1)
        hidden = self.second.forward(tf.nn.elu(tf.matmul(columns, first)))
        each = self.gate.forward(hidden, tf.matmul(columns, line), noise)
        if self.weighting is None:
            return tf.squeeze(each, 0), tf.ones_like(x)
        weights = self.weighting.forward(x, line, noise, context)
        return tf.reduce_sum(each * tf.expand_dims(tf.transpose(weights), -1), axis=0), weights


class Weighting(Block):
    """The GRN over all embeddings side by side whose softmax says how much each variable counts."""

    def __init__(self, name: str, variables: int, width: int, dropout: float, context: bool):
        super().__init__(name)
        self.first = Linear("first", variables * width, width)
        self.skip = Linear("skip", variables * width, variables)
        self.context = self.matrix("context", width, width) if context else None
        self.second = Linear("second", width, width)
        self.gate = GateAddNorm("gate", width, variables, dropout)

    def forward(self, x: Tensor, line: Tensor, noise: Noise, context: Tensor | None) -> Tensor:
        def on_embeddings(layer: Linear) -> Tensor:
            kernel = tf.reshape(layer.kernel, (line.shape[0], line.shape[2], -1))
            slopes, levels = tf.unstack(tf.matmul(line, kernel), axis=1)
            return tf.nn.bias_add(tf.matmul(x, slopes), tf.reduce_sum(levels, 0) + layer.bias)

        hidden = tf.nn.elu(with_context(on_embeddings(self.first), context, self.context))
        scores = self.gate.forward(self.second.forward(hidden), on_embeddings(self.skip), noise)
        return tf.nn.softmax(scores)


class StackedLSTM(Block):
    def __init__(self, name: str, width: int, layers: int, dropout: float) -> None:
        super().__init__(name)
        self.dropout = dropout
        self.stack = [keras.layers.LSTM(width, name=f"lstm_{n + 1}") for n in range(layers)]
        for layer in self.stack:
            layer.build((None, None, width))

    def forward(self, x: Tensor, states: list[Tensor], noise: Noise) -> tuple[Tensor, list[Tensor]]:
        """The top layer's outputs (T, B, width), and each layer's last (h, c)."""
        last = []
        for depth, (layer, state) in enumerate(zip(self.stack, states, strict=True)):
            x, cells = fused_lstm(layer, noise.drop(x, self.dropout) if depth else x, state)
            last.append((x[-1], cells[-1]))
        return x, last


class InterpretableAttention(Block):
    """Heads share one value projection and are averaged, so their mean shows what was used."""

    def __init__(self, name: str, width: int, heads: int) -> None:
        super().__init__(name)
        self.heads = heads
        self.query = self.matrix("query", width, width)
        self.key = self.matrix("key", width, width)
        self.value = self.matrix("value", width, width // heads)
        self.out = self.matrix("out", width // heads, width)

    def forward(self, queries: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`queries` (H, B, width) are the last H steps of `memory` (T, B, width).

        Each attends to the steps up to its own. Returns (H * B, width) and weights (B, H, T).
        """
        horizon, count, width = queries.shape
        steps, size = memory.shape[0], width // self.heads
        memory = tf.transpose(memory, (1, 0, 2))
        projected = tf.matmul(tf.reshape(tf.transpose(queries, (1, 0, 2)), (-1, width)), self.query)
        # There are far fewer queries than keys, so the key projection is applied to the queries.
        head_mask = tf.repeat(tf.eye(self.heads), size, axis=1) / math.sqrt(size)
        projected = tf.reshape(tf.expand_dims(projected, 1) * head_mask, (-1, width))
        projected = tf.reshape(tf.matmul(projected, self.key, transpose_b=True), (count, -1, width))
        scores = tf.matmul(projected, memory, transpose_b=True)
        scores = tf.reshape(scores, (count, horizon, self.heads, steps))
        if horizon > 1:
            later = tf.range(steps) > tf.range(steps - horizon, steps)[:, None, None]
            scores += tf.cast(later, tf.float32) * -1e9
        weights = tf.reduce_mean(tf.nn.softmax(scores), axis=2)
        attended = tf.reshape(tf.transpose(tf.matmul(weights, memory), (1, 0, 2)), (-1, width))
        return tf.matmul(tf.matmul(attended, self.value), self.out), weights
