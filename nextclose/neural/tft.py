"""The Temporal Fusion Transformer (Lim et al., 2021, figure 2), with point forecasts."""

import numpy as np

from nextclose.neural.backend import keras, tf
from nextclose.neural.batches import Batch
from nextclose.neural.network import Network, Noise, Shape, Tensor, output_layer
from nextclose.neural.tft_layers import (
    Block,
    GateAddNorm,
    GatedResidual,
    InterpretableAttention,
    StackedLSTM,
    VariableSelection,
)


class StaticEncoder(Block):
    """Embeds the identity of the series, and derives the paper's four context vectors from it."""

    def __init__(self, name: str, series_count: int, width: int, dropout: float) -> None:
        super().__init__(name)
        self.embedding = self.matrix("embedding", series_count, width, fans=1 + width)
        self.variable = GatedResidual("variable", width, dropout)
        self.contexts = [
            GatedResidual(use, width, dropout) for use in ("selection", "enrichment", "h", "c")
        ]

    def forward(self, series: Tensor, noise: Noise) -> list[Tensor]:
        embedded = tf.matmul(tf.one_hot(series, self.embedding.shape[0]), self.embedding)
        static = self.variable.forward(embedded, noise)
        return [context.forward(static, noise) for context in self.contexts]


class TemporalFusionTransformer(Network):
    forecast_run = 16

    def __init__(
        self, shape: Shape, hidden_size: int, layers: int, heads: int, dropout: float
    ) -> None:
        super().__init__(name="tft")
        self.shape, self.width = shape, hidden_size
        width, pooled = hidden_size, shape.series_count > 1
        # Overlapping windows share their variable selection, which dominates the cost when there
        # are many features. Longer runs of windows then save more.
        self.training_run = 16 if shape.features >= 32 else 8
        # Splitting a batch in two doubles the number of operations, so only large networks gain.
        self.is_large = width * (shape.features + shape.lookback * layers) >= 900
        self.static = (
            StaticEncoder("static_encoder", shape.series_count, width, dropout) if pooled else None
        )
        self.past = VariableSelection("past_selection", shape.features, width, dropout, pooled)
        self.ahead = VariableSelection(
            "ahead_selection", 1 + shape.calendar, width, dropout, pooled
        )
        self.encoder = StackedLSTM("encoder", width, layers, dropout)
        self.decoder = StackedLSTM("decoder", width, layers, dropout)
        self.lstm_gate = GateAddNorm("lstm_gate", width, width, dropout)
        self.enrichment = GatedResidual("static_enrichment", width, dropout, pooled)
        self.attention = InterpretableAttention("attention", width, heads)
        self.attention_gate = GateAddNorm("attention_gate", width, width, dropout)
        self.feed_forward = GatedResidual("feed_forward", width, dropout)
        self.output_gate = GateAddNorm("output_gate", width, width, dropout=0.0)
        self.head = output_layer(width, 1)

    def shards_for(self, batch_size: int, pooled: bool) -> int:
        return 2 if self.is_large else 1

    def blocks(self) -> list[keras.layers.Layer]:
        return [
            *([self.static] if self.static else []),
            *(self.past, self.ahead, self.encoder, self.decoder, self.lstm_gate, self.enrichment),
            *(self.attention, self.attention_gate, self.feed_forward, self.output_gate, self.head),
        ]

    def forward(self, batch: Batch, noise: Noise, xla: bool) -> dict[str, Tensor]:
        """Also returns `importance` (runs, run, F) and `attention` (runs, run, lookback)."""
        runs, run, horizon, _ = batch.ahead.shape
        count, lookback, width = runs * run, self.shape.lookback, self.width

        run_context = selection = enrichment = state = None
        if self.static:
            contexts = self.static.forward(batch.series, noise)
            run_context = contexts[0]
            selection, enrichment, h, c = (tf.repeat(each, run, axis=0) for each in contexts)
            state = (h, c)

        past, importance = self._select_past(batch.rows, noise, run_context)
        ahead = self._select_ahead(batch.ahead, noise, selection)
        encoded, states = self.encoder.forward(past, [state] * len(self.encoder.stack), noise)
        decoded, _ = self.decoder.forward(ahead, states, noise)
        local = self.lstm_gate.forward(
            tf.reshape(tf.concat([encoded, decoded], 0), (-1, width)),
            tf.reshape(tf.concat([past, ahead], 0), (-1, width)),
            noise,
        )
        enriched = self.enrichment.forward(local, noise, enrichment)

        # Only the steps being forecast reach the output, so the rest is computed for them alone.
        queries = enriched[lookback * count :]
        attended, attention = self.attention.forward(
            tf.reshape(queries, (horizon, count, width)), tf.reshape(enriched, (-1, count, width))
        )
        fused = self.feed_forward.forward(
            self.attention_gate.forward(attended, queries, noise), noise
        )
        forecast = self.head.call(self.output_gate.forward(fused, local[lookback * count :], noise))
        return {
            "forecast": tf.transpose(tf.reshape(forecast, (horizon, runs, run)), (1, 2, 0)),
            "importance": importance,
            "attention": tf.reshape(tf.reduce_mean(attention[..., :lookback], 1), (runs, run, -1)),
        }

    def _select_past(
        self, rows: Tensor, noise: Noise, context: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Selection sees one row at a time, so the windows of a run share the work."""
        runs, span, features = rows.shape
        lookback = self.shape.lookback
        run = span - lookback + 1
        flat = tf.reshape(tf.transpose(rows, (1, 0, 2)), (-1, features))
        selected, weights = self.past.forward(flat, noise, context)
        step, which, window = np.ogrid[:lookback, :runs, :run]
        places = ((step + window) * runs + which).astype(np.int32)
        past = tf.gather(selected, places.reshape(lookback, -1))
        return past, tf.reduce_mean(tf.gather(weights, places), axis=0)

    def _select_ahead(self, calendar: Tensor, noise: Noise, context: Tensor | None) -> Tensor:
        """Select among the inputs known in advance: a step's position and its calendar fields."""
        runs, run, horizon, fields = calendar.shape
        count = runs * run
        position = np.repeat(np.arange(1, horizon + 1, dtype=np.float32) / horizon, count)
        calendar = tf.reshape(tf.transpose(calendar, (2, 0, 1, 3)), (horizon * count, fields))
        known = tf.concat([position[:, None], calendar], axis=1)
        return tf.reshape(self.ahead.forward(known, noise, context)[0], (horizon, count, -1))
