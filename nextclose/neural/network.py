"""What the training loop asks of a network, and the layers that networks share."""

from dataclasses import dataclass
from typing import Any

from nextclose.neural.backend import keras, tf
from nextclose.neural.batches import Batch
from nextclose.preparing.windows import Windows

Tensor = Any


@dataclass(frozen=True)
class Shape:
    """All that a network knows of its data when it is built. The number of windows is not in it."""

    lookback: int
    features: int
    horizon: int
    calendar: int
    series_count: int

    @classmethod
    def of(cls, windows: Windows) -> "Shape":
        _, horizon, calendar = windows.ahead.shape
        return cls(windows.lookback, windows.rows.shape[1], horizon, calendar, windows.series_count)


class Noise:
    """Dropout for one training step. `seed` (2,) determines the masks; None turns dropout off."""

    def __init__(self, seed: Tensor | None = None) -> None:
        self.key = None if seed is None else tf.reshape(tf.bitcast(seed, tf.uint64), [1])
        self.draws = 0

    def drop(self, x: Tensor, rate: float) -> Tensor:
        """`x` with a share `rate`, to the nearest 256th, zeroed and the rest scaled up."""
        threshold = min(round(rate * 256), 255)
        if self.key is None or not threshold:
            return x
        self.draws += 1
        # Drawing random numbers is slow, so each 32-bit number supplies the masks of four cells.
        size = x.shape.num_elements()
        numbers = tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=[-(-size // 4)],
            key=self.key,
            counter=tf.constant([0, self.draws], tf.uint64),
            alg=tf.random.Algorithm.PHILOX.value,
            dtype=tf.uint32,
        )
        chance = tf.bitcast(numbers, tf.uint8)
        if size % 4:
            chance = tf.reshape(chance, [-1])[:size]
        kept = tf.cast(tf.reshape(chance, x.shape) >= threshold, tf.float32)
        return x * tf.stop_gradient(kept * (256 / (256 - threshold)))


class Network(keras.layers.Layer):
    """A Keras network that creates all its weights, under fixed names, in `__init__`."""

    suits_xla = False  # whether XLA saves more time in a long fit than it takes to compile
    training_run = 1  # the most overlapping windows to compute together in training
    forecast_run = 1  # the same in forecasting: 1, 2, 4, 8 or 16

    def shards_for(self, batch_size: int, pooled: bool) -> int:
        """How many parts of a batch have their gradients computed in parallel."""
        return 1

    def blocks(self) -> list[keras.layers.Layer]:
        """The layers that the report lists. Together they must hold every weight."""
        raise NotImplementedError

    def named_variables(self) -> dict[str, keras.Variable]:
        """Keys such as `lstm_1.0.kernel`: the block, the place in it, and Keras's name."""
        return {
            f"{block.name}.{number}.{variable.name}": variable
            for block in self.blocks()
            for number, variable in enumerate(block.trainable_variables)
        }

    def forward(self, batch: Batch, noise: Noise, xla: bool) -> dict[str, Tensor]:
        """`forecast` (runs, run, H), and any other outputs that the network has per window.

        `xla` says that XLA will compile it, and so `fused_lstm` cannot be used.
        """
        raise NotImplementedError


def output_layer(width: int, outputs: int) -> keras.layers.Dense:
    """A dense layer that starts at zero, so that an untrained network forecasts the baseline."""
    layer = keras.layers.Dense(outputs, kernel_initializer="zeros", name="output")
    layer.build((None, width))
    return layer


def fused_lstm(
    layer: keras.layers.LSTM, steps: Tensor, state: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """`layer` run over `steps` (T, B, F) from `state` (h, c): h and c at each step, (T, B, units).

    This is one TensorFlow operation, where Keras would build a loop that is slow to trace.
    """
    cell = layer.cell
    h, c = state or [tf.zeros((steps.shape[1], cell.units))] * 2
    kernel = tf.concat([cell.kernel, cell.recurrent_kernel], axis=0)
    return _block_lstm(steps, c, h, kernel, tf.convert_to_tensor(cell.bias))


# The gradient that TensorFlow 2.22 registers for BlockLSTMV2 is that of BlockLSTM, whose gates are
# in another order. It raises no error and is wrong, so the right one is called here.
@tf.custom_gradient
def _block_lstm(x: Tensor, cs_prev: Tensor, h_prev: Tensor, w: Tensor, b: Tensor) -> Any:
    peepholes = dict.fromkeys(("wci", "wcf", "wco"), tf.zeros(h_prev.shape[1]))
    inputs = {"x": x, "cs_prev": cs_prev, "h_prev": h_prev, "w": w, "b": b, **peepholes}
    inputs |= {"seq_len_max": tf.constant(x.shape[0], tf.int64), "use_peephole": False}
    result = tf.raw_ops.BlockLSTMV2(**inputs)

    def gradient(h_grad: Tensor, cs_grad: Tensor) -> tuple[Tensor, ...]:
        of = tf.raw_ops.BlockLSTMGradV2(
            **inputs, **result._asdict(), h_grad=h_grad, cs_grad=cs_grad
        )
        return of.x_grad, of.cs_prev_grad, of.h_prev_grad, of.w_grad, of.b_grad

    return (result.h, result.cs), gradient
