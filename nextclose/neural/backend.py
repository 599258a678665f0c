"""TensorFlow and Keras, imported quickly and quietly, and set up to repeat bit for bit.

Take both from here: the settings below only work if they come before TensorFlow's first use.
"""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nextclose.core.imports import Without

__all__ = ["graph", "keras", "tf"]

# Imported if they can be, for features that no network here uses: 40% of TensorFlow's start.
_OPTIONAL = {"IPython", "PIL", "h5py", "jax", "matplotlib", "pandas", "scipy", "sklearn"}


@contextmanager
def _silenced() -> Iterator[None]:
    """Discard standard error, where TensorFlow's libraries write before they read any setting."""
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Keep the garbage collector, now and later, from searching objects that live for good."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


os.environ.update(
    KERAS_BACKEND="tensorflow",
    CUDA_VISIBLE_DEVICES="-1",
    TF_CPP_MIN_LOG_LEVEL="3",
    TF_ENABLE_ONEDNN_OPTS="1",  # its batched matrix products are twice as fast
)

with Without(*_OPTIONAL), _silenced(), _uncollected():
    import keras
    import tensorflow as tf

    # A search traces one function for many networks, which TensorFlow would warn about.
    tf.get_logger().setLevel("ERROR")
    # Whatever the user's own keras.json says.
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")
    tf.config.experimental.enable_op_determinism()
    # Rewriting graphs takes longer than it saves, and would reorder sums.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    # Refused once TensorFlow has run something, as in a notebook that has used it already.
    with suppress(RuntimeError):
        # An operation split between threads sums in another order, which changes the last bits.
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(2)
    tf.config.list_logical_devices()


def graph(
    function: Callable[..., Any], xla: bool = False, side_by_side: bool = False
) -> Callable[..., Any]:
    """`function` as a TensorFlow graph, traced once per shape, whose operations run in turn.

    Running them in turn is the quickest way through many small ones, and fixes the order in which
    gradients are summed. With `side_by_side`, graphs that this one calls may run at the same time.
    """
    traced = tf.function(
        function, autograph=False, jit_compile=xla, experimental_attributes={"_noinline": True}
    )
    executor = "" if xla or side_by_side else "SINGLE_THREADED_EXECUTOR"

    def call(*arguments: Any) -> Any:
        with tf.experimental.function_executor_type(executor):
            return traced(*arguments)

    return call
