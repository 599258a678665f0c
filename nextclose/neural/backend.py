"""TensorFlow and Keras, imported quickly and quietly, and set up to repeat bit for bit.

Import both from here, because the settings below must come before TensorFlow's first use.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nextclose.core import imports
from nextclose.core.errors import StudyError

__all__ = ["THREADS", "graph", "keras", "raising_memory_error", "tf"]

# One fit works on this many shards of a batch, or blocks of forecasts, at the same time.
THREADS = 2

# This program prints its input unless that ends in a zero byte, which stands for success.
_PRINT_ON_FAILURE = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
text = sys.stdin.buffer.read()
sys.stderr.buffer.write(b"" if text.endswith(bytes(1)) else text)
"""


@contextmanager
def _quiet_unless_it_crashes() -> Iterator[None]:
    """Hold back standard error, where TensorFlow logs before it reads its log level.

    Another process holds the text, because TensorFlow aborts this one if it cannot run here, as
    on a processor without AVX. The reason is then still printed.
    """
    command = [sys.executable, "-I", "-S", "-c", _PRINT_ON_FAILURE]
    holder: Any = subprocess.Popen(command, stdin=subprocess.PIPE)
    terminal = os.dup(2)
    os.dup2(holder.stdin.fileno(), 2)
    try:
        yield
    except ImportError as error:
        raise StudyError(f"TensorFlow could not be loaded: {str(error).strip()}") from None
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        holder.communicate(bytes(1))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """In a stage or a worker, stop the collector from ever scanning TensorFlow's many objects."""
    if imports.single_purpose_process:
        gc.disable()
    try:
        yield
    finally:
        if imports.single_purpose_process:
            gc.freeze()
            gc.enable()


os.environ.update(
    KERAS_BACKEND="tensorflow",
    CUDA_VISIBLE_DEVICES="-1",
    TF_CPP_MIN_LOG_LEVEL="3",
    TF_ENABLE_ONEDNN_OPTS="1",  # its batched matrix products are twice as fast
)

with _quiet_unless_it_crashes(), _without_garbage_collection():
    import keras
    import tensorflow as tf

    # A search traces one function for many networks, which TensorFlow would warn about.
    tf.get_logger().setLevel("ERROR")
    # These override the user's own keras.json.
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")
    tf.config.experimental.enable_op_determinism()
    # Rewriting graphs takes longer than it saves, and would reorder sums.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    # TensorFlow refuses these settings once it has run something, as it may have in a notebook.
    with suppress(RuntimeError):
        # An operation split between threads sums in another order, which changes the last bits.
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(THREADS)
    tf.config.list_logical_devices()


@contextmanager
def raising_memory_error() -> Iterator[None]:
    """Raise Python's MemoryError in place of TensorFlow's, which stages report in one line."""
    try:
        yield
    except tf.errors.ResourceExhaustedError:
        raise MemoryError from None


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
