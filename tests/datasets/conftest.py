import pandas as pd
import pytest

from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.settings import CleanSettings


@pytest.fixture
def save(tmp_path):
    def write(content, name="prices.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    """`read(text_or_path, **params)`, where params are those of `clean`, kind, basis and ticker."""

    def clean(content, **params):
        data = {key: params.pop(key) for key in ("kind", "basis", "ticker") if key in params}
        path = save(content) if isinstance(content, str | bytes) else content
        return read_prices(path, CleanSettings(**params), **data)

    return clean


@pytest.fixture
def series():
    """`series(closes)` is the text of a plain file that starts on Monday 2024-01-01."""

    def text(closes, step="B"):
        days = pd.date_range("2024-01-01", periods=len(closes), freq=step)
        rows = (f"{day:%Y-%m-%d},{close}\n" for day, close in zip(days, closes, strict=True))
        return "date,close\n" + "".join(rows)

    return text
