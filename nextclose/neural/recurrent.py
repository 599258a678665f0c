"""Stacked recurrent layers whose last state gives the forecast for every step of the horizon."""

from nextclose.neural.backend import keras, tf
from nextclose.neural.batches import Batch
from nextclose.neural.network import Network, Noise, Shape, Tensor, fused_lstm, output_layer

# With fewer multiplications in a batch, handing half to another thread costs what it saves.
WORTH_TWO_THREADS = 20_000_000


class RecurrentNetwork(Network):
    """`layers` Keras layers of one `kind`, each followed by dropout, and a dense output."""

    suits_xla = True

    def __init__(
        self, kind: type[keras.layers.RNN], shape: Shape, units: int, layers: int, dropout: float
    ) -> None:
        super().__init__(name="recurrent")
        self.dropout, self.lookback = dropout, shape.lookback
        self.stack = []
        for depth in range(layers):
            layer = kind(units, name=f"{kind.__name__.lower()}_{depth + 1}")
            layer.build((None, shape.lookback, units if depth else shape.features))
            self.stack.append(layer)
        self.head = output_layer(units, shape.horizon)

    def shards_for(self, batch_size: int, pooled: bool) -> int:
        """Fits to single series keep the cores busy among themselves, but a pooled fit is alone."""
        products = batch_size * self.lookback * sum(layer.count_params() for layer in self.stack)
        return 2 if pooled and products >= WORTH_TWO_THREADS else 1

    def blocks(self) -> list[keras.layers.Layer]:
        return [*self.stack, self.head]

    def forward(self, batch: Batch, noise: Noise, xla: bool) -> dict[str, Tensor]:
        steps = tf.transpose(batch.rows, (1, 0, 2))
        if isinstance(self.stack[0], keras.layers.LSTM) and not xla:
            for depth, layer in enumerate(self.stack):
                steps, _ = fused_lstm(layer, noise.drop(steps, self.dropout) if depth else steps)
            last = steps[-1]
        else:
            last = self._step_through(steps, noise)
        return {"forecast": tf.expand_dims(self.head.call(noise.drop(last, self.dropout)), 1)}

    def _step_through(self, steps: Tensor, noise: Noise) -> Tensor:
        """The top layer's last output. One loop runs the whole stack, a step at a time."""
        length, count, _ = steps.shape
        cells = [layer.cell for layer in self.stack]
        masks = [
            noise.drop(tf.ones((length, count, cell.units)), self.dropout) for cell in cells[1:]
        ]

        def step(time: Tensor, states: list[list[Tensor]]) -> tuple[Tensor, list[list[Tensor]]]:
            x, after = tf.gather(steps, time), []
            for depth, (cell, state) in enumerate(zip(cells, states, strict=True)):
                x, state = cell.call(x * tf.gather(masks[depth - 1], time) if depth else x, state)
                after.append(state)
            return time + 1, after

        start = [cell.get_initial_state(count) for cell in cells]
        _, states = tf.while_loop(
            lambda time, _: time < length, step, (0, start), maximum_iterations=length
        )
        return states[-1][0]
