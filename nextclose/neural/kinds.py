"""Make a model file's `fit` and `predict` from a function that builds its network.

TensorFlow takes seconds to import, so nothing here imports it until it is called.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from nextclose.core.imports import hiding

if TYPE_CHECKING:
    from nextclose.neural.network import Network, Shape

Build = Callable[..., "Network"]  # It is called with a Shape and the settings' `architecture()`.

# Keras imports these if they are installed, for features that the networks below do not use.
# Hiding them saves 1.4 of 4.2 seconds in each process, which is about 15% of the default study.
UNUSED = ("IPython", "PIL", "jax", "matplotlib", "pandas", "scipy", "sklearn")


def recurrent(layer: str) -> Build:
    """The build function for a stack of the Keras layer of this name, such as "GRU"."""

    def build(shape: "Shape", units: int, layers: int, dropout: float) -> "Network":
        from nextclose.neural.backend import keras
        from nextclose.neural.recurrent import RecurrentNetwork

        return RecurrentNetwork(getattr(keras.layers, layer), shape, units, layers, dropout)

    return build


def build_tft(shape: "Shape", **architecture: Any) -> "Network":
    from nextclose.neural.tft import TemporalFusionTransformer

    return TemporalFusionTransformer(shape, **architecture)


def fit_and_predict(build: Build) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The `fit` and `predict` of models/contract.py, for the network that `build` makes."""
    return partial(_call, "fit_network", build), partial(_call, "predict_network", build)


def _call(function: str, build: Build, *arguments: Any, **named: Any) -> Any:
    # A user's own build function may need any feature of Keras, so nothing is hidden from it.
    is_ours = getattr(build, "__module__", None) == __name__
    with hiding(*UNUSED if is_ours else ()):
        from nextclose.neural import training
    return getattr(training, function)(build, *arguments, **named)
