"""What a model's fit may return."""

import re

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from nextclose.core.errors import StudyError
from nextclose.core.files import read_arrays, write_arrays
from nextclose.core.forecasters import Fit, check_fit


def test_arrays_text_bytes_and_numbers_are_accepted_and_saved(tmp_path):
    exact = {"a": np.ones(2, np.uint8), "names": np.array(["x"]), "text": "é\0", "raw": b"\xff\0"}
    fit = Fit(exact | {"mean": 0.5}, {"loss": np.float32(1), "history": [{"epoch": None}]})
    check_fit(fit, "own")
    write_arrays(tmp_path / "w.npz", fit.weights)
    assert repr(read_arrays(tmp_path / "w.npz")) == repr(exact | {"mean": np.array(0.5)})


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (Ridge(), "a Ridge. Return Fit(weights)"),
        (Fit(Ridge()), "a Ridge as its weights"),
        (Fit({"model": Ridge()}), "weights['model'], a Ridge that cannot be saved"),
        (Fit({"ragged": [[1], [1, 2]]}), "weights['ragged'], a list"),
        (Fit({"mixed": np.array([1, None])}), "weights['mixed']"),
        (Fit({0: np.ones(1)}), "weights with the key 0"),
        (Fit({}, {"layers": [Ridge()]}), "record['layers'], a list"),
        (Fit({}, {"loss": np.nan}), "record['loss'], a float"),
        (Fit({}, frozen={"raw": b""}), "frozen['raw'], a bytes"),
    ],
)
def test_anything_else_is_refused_by_name(fit, expected):
    with pytest.raises(StudyError, match=re.escape(f"fit in models/own.py returned {expected}")):
        check_fit(fit, "own")
