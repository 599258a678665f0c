"""How fast, and how correctly, price files are read.

python -m benchmarks.reading speed            # generated files of 100,000 and 1,000,000 rows
python -m benchmarks.reading exports FOLDER   # real exports against FOLDER/expected.csv
python -m benchmarks.reading exports FOLDER --answer   # the same, answering questions of layout
"""

import argparse
import csv
import json
import math
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from nextclose.core.errors import StudyError
from nextclose.core.tables import write_csv
from nextclose.datasets.cleaning.prices import Cleaned, read_prices
from nextclose.datasets.settings import CleanSettings, OpenQuestion

DATES_A_SERIES = 5_000
# For each layout, what pandas must be told in order to read it.
LAYOUTS: dict[str, dict] = {
    "one series, date and close": {},
    "many series, OHLCV": {},
    "US dates and $, newest first": {"date_format": "%m/%d/%Y"},
    "semicolons, decimal commas": {"date_format": "%d.%m.%Y", "sep": ";", "decimal": ","},
}


def write_file(path: Path, layout: str, rows: int) -> None:
    steps = np.arange(rows)
    close = (100 + 20 * np.sin(steps / 500) + np.random.default_rng(0).normal(size=rows)).round(4)
    if layout.startswith("one"):
        dates = (np.datetime64("1900-01-01") + steps).astype(str)
        pd.DataFrame({"date": dates, "close": close}).to_csv(path, index=False)
        return
    options = dict(LAYOUTS[layout])
    days = pd.bdate_range("2005-01-03", periods=DATES_A_SERIES)
    dates = days.strftime(options.pop("date_format", "%Y-%m-%d")).to_numpy()
    bars = {"open": close - 0.25, "high": close + 1, "low": close - 1, "close": close}
    table = pd.DataFrame(bars).round(4)
    if "$" in layout:
        table = "$" + table.astype(str)
    table.insert(0, "ticker", [f"T{step // DATES_A_SERIES}" for step in steps])
    table.insert(1, "date", dates[steps % DATES_A_SERIES])
    table["volume"] = 1_000_000 + steps
    table[:: -1 if "newest" in layout else 1].to_csv(path, index=False, **options)


def measure(path: Path, layout: str, ours: bool) -> tuple[float, float]:
    """Median CPU seconds of three runs, and the growth of this process's peak memory in MB."""
    import resource  # absent on Windows, where `exports` still works

    before, times = psutil.Process().memory_info().rss, []
    for _ in range(3):
        start = time.process_time()
        if ours:
            write_csv(path.with_name("clean.csv"), read_prices(path).prices)
        else:
            pd.read_csv(path, parse_dates=["date"], **LAYOUTS[layout])
        times.append(time.process_time() - start)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return statistics.median(times), (peak - before) / 1e6


def isolated(function, *arguments):
    """Call `function` in a new process, so that no earlier work counts towards its peak memory."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def speed(rows: int) -> bool:
    print(f"Reading, cleaning and writing {rows:,} rows, in CPU seconds.\n")
    print("| layout | pandas | nextclose | ratio | MB | time for 10x rows | memory for 10x rows |")
    print("|---|---|---|---|---|---|---|")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        for layout in LAYOUTS:
            isolated(write_file, small, layout, rows // 10)
            isolated(write_file, large, layout, rows)
            reference, _ = isolated(measure, large, layout, False)
            seconds, memory = isolated(measure, large, layout, True)
            small_seconds, small_memory = isolated(measure, small, layout, True)
            growth = seconds / small_seconds, memory / small_memory
            met &= seconds < 5 * reference and max(growth) <= 12
            print(
                f"| {layout} | {reference:.2f} | {seconds:.2f} | {seconds / reference:.1f} "
                f"| {memory:.0f} | {growth[0]:.1f}x | {growth[1]:.1f}x |"
            )
    return met


def read_answering(path: Path, column: str) -> Cleaned:
    """Read `column` as the file holds it, taking the first offer for any other open question.

    expected.csv gives an intraday file by the last bar of each day, even of an unfinished day.
    """
    answers: dict = {"duplicates": "last", "resample": "daily", "unfinished": "keep"}
    while True:
        try:
            return read_prices(path, CleanSettings(**answers), kind="quantity")
        except OpenQuestion as question:
            offers = re.findall(r"(?m)^ +(\w+): (.*)   # ", str(question))
            if not offers or offers[0][0] in answers:
                raise
            key, values = offers[0][0], [json.loads(value) for _, value in offers]
            answers[key] = column if column in values else values[0]
            print(f"{path.name}: answered {key}: {answers[key]}")


def faults(path: Path, expected: dict[str, str], answer: bool) -> list[str]:
    """How reading `path` departs from its row of expected.csv."""
    # Among many series, the expected one is written as `PRC [AAPL]`, or is the column's name.
    column, _, ticker = expected["price_column"].rstrip("]").partition(" [")
    settings, tolerance = CleanSettings(), {}
    if topic := expected.get("must_ask_about"):
        try:
            read_prices(path)
        except OpenQuestion as question:
            # The topic is the date of a jump, or else describes repeated dates.
            if (topic if topic[0].isdigit() else "duplicates:") not in str(question):
                return [f"asked about something else: {question}"]
        else:
            return [f"did not ask about {topic}"]
        if topic[0].isdigit():
            settings = CleanSettings(real_moves=[topic])
        else:
            # expected.csv does not say which row of a repeated date it kept, which moves the mean.
            answer, tolerance = True, {"mean_price": 1e-5}
    cleaned = read_answering(path, column) if answer else read_prices(path, settings)
    prices, found = cleaned.prices, cleaned.record["files"][0]["price_column"]
    if cleaned.record["series"] > 1:
        prices = prices[prices["series"] == (ticker or column)]
        found = f"{found} [{ticker}]" if ticker else column
    close, dates = prices["close"], prices["date"].astype(str)
    texts = {
        "price_column": found,
        "rows": str(len(prices)),
        "first_date": dates.iloc[0],
        "last_date": dates.iloc[-1],
    }
    numbers = {
        "first_price": close.iloc[0],
        "last_price": close.iloc[-1],
        "mean_price": close.mean(),
    }
    wrong = {key: text for key, text in texts.items() if text != expected[key]}
    for key, number in numbers.items():
        share = tolerance.get(key, 1e-9)
        if not math.isclose(number, float(expected[key]), rel_tol=share, abs_tol=1e-6):
            wrong[key] = str(number)
    return [f"{key} is {found}, not {expected[key]}" for key, found in wrong.items()]


def exports(folder: Path, answer: bool) -> bool:
    with (folder / "expected.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    right = 0
    for expected in rows:
        try:
            found = faults(folder / expected["file"], expected, answer)
        except StudyError as error:
            found = [str(error)]
        right += not found
        print(f"{expected['file']}: {'; '.join(found) or 'as expected'}")
    print(f"{right} of {len(rows)} files as expected.")
    return right == len(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("--rows", type=int, default=1_000_000)
    real = commands.add_parser("exports")
    real.add_argument("folder", type=Path)
    real.add_argument("--answer", action="store_true")
    arguments = parser.parse_args()
    if arguments.command == "speed":
        sys.exit(not speed(arguments.rows))
    sys.exit(not exports(arguments.folder, arguments.answer))
