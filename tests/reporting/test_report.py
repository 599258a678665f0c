import html
import re
from dataclasses import replace

import pandas as pd
import pytest

from nextclose.datasets.covariates import JoinedColumn
from nextclose.reporting.page import close, descriptions, grids, picker, tuning
from nextclose.reporting.page.report import render
from nextclose.reporting.page.results import simplest
from nextclose.reporting.style import Style
from nextclose.reporting.text import phrases
from nextclose.reporting.text.phrases import amount
from nextclose.reporting.text.terminal import show
from nextclose.scoring.ledger.entries import Configuration


def read(results):
    """The text of the page, and its sections."""
    page = render(results)
    body = page[page.index("<main>") : page.index("</main>")]
    text = " ".join(html.unescape(re.sub("<[^>]+>", "", body.replace("<td", " <td"))).split())
    assert not re.search(r"\b(nan|inf|NaT|None[^ ])", text)
    assert not re.search(r"[a-z]\.[A-Z][a-z]", body), "Two sentences have no space between them."
    sections = set(re.findall(r'<section id="(\w+)"', page))
    assert set(re.findall(r'href="#(\w+)"', page)) <= sections
    return text, sections


def texts(grid):
    return [[text for text, _ in row] for row in grid.rows]


def joined(name, **changes):
    """An entry of metrics/covariates.json."""
    entry = {"name": name, "file": None, "rhythm": "daily", "delay_days": 0}
    entry |= {"closes_later": False, "starts_late": False, "shares_name": False, "stale_rows": 0}
    entry |= {"delay_from": "default", "first_known": "2015-01-01", "max_age_days": 10}
    return JoinedColumn(**entry | changes)


def curve(train, validation, kept):
    losses = zip([None, *train], validation, strict=True)
    history = [
        {"epoch": epoch, "train_loss": t, "validation_loss": v}
        for epoch, (t, v) in enumerate(losses)
    ]
    return {"history": history, "best_epoch": kept}


def test_the_page_leads_with_a_winner_only_if_there_is_one(scored, prices):
    results = scored(prices(), {"ridge": 0.0, "seer": 0.1}).results()
    text, _ = read(results)
    lead = f"{results.verdicts.headline} {results.verdicts.models['seer'].sentence}"
    assert text.index(lead) < text.index("Scores on the test dates")
    assert "No model was shown" not in text
    assert "so lies below 1" in text

    text, _ = read(scored(prices(), {"ridge": -0.5}).results())
    assert "No model was shown" in text
    assert "so lies above 1" in text


def test_sections_follow_the_study(scored, prices):
    text, sections = read(scored(prices()).results())
    assert "trading" in sections and not {"series", "attention"} & sections
    assert "Model against model" not in text and "Attention is not cause" not in text

    text, sections = read(scored(prices(), kind="quantity", ends=(0.8, None)).results())
    assert "trading" not in sections
    assert "no validation split" in text and "chosen on the validation" not in text
    assert not re.search("dividend|invest|close\\b(?!-up)", text.replace("nextclose", ""))

    text, sections = read(scored(prices(series=("A", "B")), horizon=5).results())
    assert "series" in sections
    assert "Step by step" in text and "at most 5 observations ahead" in text


def test_one_step_of_monthly_data_is_a_month_ahead(scored, prices):
    results = scored(prices()).results()
    assert "not a month-ahead forecast" in read(results)[0]
    monthly = replace(results, cleaning=results.cleaning | {"rhythm": "monthly"})
    assert "month-ahead" not in read(monthly)[0]


def test_an_hour_that_starts_at_midnight_is_not_written_as_a_day(scored, prices, capsys):
    table = prices(rows=408, series=("BTCUSDT", "ETHUSDT"))
    table["date"] = [*pd.date_range("2024-01-01", periods=408, freq="h", unit="us")] * 2
    study = scored(table, {"ridge": 0.0})
    assert "ridge 2024-01-18 00:00" in read(study.results())[0]
    show(study.result)
    said = capsys.readouterr().out.partition("Next close after 2024-01-17 23:00")[2]
    assert len(re.findall(r"2024-01-18 00:00 .* to [\d.]+ ", said)) == 4


def test_a_constant_series_and_a_short_one(scored, prices):
    text, _ = read(scored(prices().assign(close=7.0, open=7.0)).results())
    assert "ridge made no error" in text and "Direction and size" not in text
    text, _ = read(scored(prices(30)).results())
    assert "too short to put an interval" in text


def test_users_text_is_escaped_everywhere(scored, prices):
    name = '"><script>alert(1)</script>'
    explained = {"tft": {"importance": {name: 0.7, "other": 0.3}, "attention": [0.1, 0.9]}}
    study = scored(prices(series=(name, "B")), {"tft": 0.1}, unit=name, facts=explained)
    results = study.results()
    decision = {"series": name, "count": 1, "dates": ["2015-01-02"], "note": name}
    fields = dict.fromkeys(["source", "ticker", "market", "currency", "url", "licence"], name)
    results = replace(
        results,
        provenance=results.provenance | fields | {"covariates": [{"source": name, "sha256": "0"}]},
        cleaning=results.cleaning | {"decisions": [decision]},
        covariates=[joined(name, file=name, delay_days=1)],
    )
    page = render(results)
    assert page.count("<script>") == 1 and page.count("</script>") == 2
    assert f"tft gave most weight to {name}: 70.0%" in read(results)[0]
    assert "Its attention peaked at the origin, with 90.0%" in read(results)[0]


def test_the_worst_miss_is_the_largest_error(scored, prices):
    study = scored(prices(), {"lstm": 0.5}, unit="USD")
    tested = study.result.test_predictions
    miss = (tested["observed_close"] - tested["lstm"]).abs()
    sentence = close.worst_miss(study.results())
    assert f"was on {tested['target_date'][miss.idxmax()]:%Y-%m-%d}" in sentence
    said = re.search(r"a miss of ([\d.]+) \(USD\).*same date by ([\d.]+)\.", sentence).groups()
    assert [float(size) for size in said] == pytest.approx([miss.max(), 2 * miss.max()], abs=6e-4)


@pytest.mark.parametrize(
    ("fit", "said", "unsaid"),
    [
        (curve([0.9, 0.5], [1, 0.8, 0.9], 1), "20.0% below.*sign of overfitting", "underfits"),
        (curve([0.9, 0.5], [1, 0.8, 0.6], 2), "still falling", "overfitting"),
        (curve([0.9, 0.5], [1, 0.8, 0.801], 1), "no clear overfitting", "sign of"),
        (curve([0.9, 1.5], [1, 0.8, 0.9], 1), "no gain in training loss", "overfitting"),
        (curve([1, 1], [1, 1.001, 1.002], 0), "underfits.*untrained weights were kept", "below"),
        (curve([0.9, 0.5], [1, 0.8, 0.9], 2), "after epoch 1 of 2.*epoch 2 were kept", "falling"),
        (curve([0.9, 0.5], [None] * 3, 2), "0.9 to 0.5 over 2 epochs.*cannot show", "lowest"),
        (curve([4, 3, 2, 1], [9, 5, 6, 4, 4.5], 3), "wobbled.*no clear overfitting", "sign of"),
        (curve([4, 3, 2, 1], [9, 5, 6, 4, 5.5], 3), "sign of overfitting", "wobbled"),
        (curve([1, 0.9], [1, 0.999, 1.1], 1), "next to nothing.*sign of overfitting", "underfits"),
        (curve([], [1], 0), "was not trained", "loss"),
        (curve([0.0], [0.0, 0.0], 0), "no epoch did better", "overfitting while"),
    ],
)
def test_learning_curves_are_read_as_they_are(model, fit, said, unsaid):
    sentence = tuning.learning("lstm", model(fits=[fit]))
    assert re.search(said, sentence) and unsaid not in sentence, sentence


def test_seeds_and_refits_are_described(model):
    fits = [curve([0.9], [1, 0.8], 1), curve([0.9], [1, 1.1], 0) | {"seed": 2}]
    averaged = model({"refit_every": 21, "refit_window": 500, "pooled": True}, fits)
    assert descriptions.fitted(averaged, several=True) == (
        "One fit serves all series. Its forecast is the average of 2 fits from different seeds. "
        "During the test it is refitted every 21 dates on the latest 500 rows known by then, "
        "with its settings frozen."
    )
    assert "first of 2 fits; they kept epochs 0 to 1" in tuning.learning("lstm", averaged)
    assert tuning.learning("ridge", model()) is None


@pytest.mark.parametrize(
    ("ratios", "said"),
    [
        ([0.8, 0.9, 1.0], r"20.0% below persistence's.*\(lookback 2\) was 12.5% above.*'s\.$"),
        ([0.999, 1.1, 1.0], r"\(lookback 3\) was 0.10% above.*could easily reverse"),
        ([1.0, 1.0, 1.2], "tied with lookback 2"),
    ],
)
def test_the_choice_is_explained(model, ratios, said):
    settings = ["lookback 1", "lookback 2", "lookback 3"]
    trials = pd.DataFrame(
        {"model": "m", "settings": settings, "rmse_ratio": ratios, "chosen": [True, False, False]}
    )
    assert re.search(said, tuning.choice("m", model(), trials, Style(("m",))))


def test_the_ledger_says_how_an_earlier_configuration_differed(scored, prices):
    results = scored(prices()).results()
    today = results.ledger.configurations["ridge"].settings
    earlier = today | {"model": today["model"] | {"lookbacks": [5, 9]}}
    tried = {
        "a": {"name": "ridge", "settings": earlier},
        "b": {"name": "gone", "settings": today},
        "other dates": {"name": "unrelated", "settings": today},
    }
    results.ledger.configurations.update({key: Configuration(**own) for key, own in tried.items()})
    results.ledger.current.configurations.extend(["a", "b"])
    assert texts(grids.ledger(results)) == [
        ["ridge", "in this report", ""],
        ["gone", "tried earlier", "kind: ridge, lookbacks: [3]"],
        ["ridge", "tried earlier", "lookbacks: [5, 9]"],
    ]


def test_features_that_were_left_out_or_start_late_are_named(scored, prices, model):
    table = prices()
    noise = prices(seed=1)["volume"]
    ahead = table["close"].pct_change().shift(-1)
    rows = table.assign(flat=1.0, empty=float("nan"), noise=noise, twin=noise, good=ahead)
    names = ["flat", "empty", "noise", "twin", "good"]
    picky = model(rows=rows, columns=names, steps=[{"kind": "cov_select", "k": 1}])
    covariates = [joined(name, starts_late=True, first_known="2015-03-02") for name in names]
    study = scored(table, {"ridge": 0.0, "second": 0.0})
    text, _ = read(study.results(models={"ridge": picky, "second": picky}, covariates=covariates))
    for said in (
        "5 features left out",
        "Constant on training rows (1): flat.",
        "No value on training rows (1): empty.",
        "A copy of another on training rows (1): twin.",
        "Not selected (2): log_return and noise.",
        "own past was not among those selected",
        "standing in until then: good (2015-03-02).",
        "the last 3 observations of the same input as ridge",
    ):
        assert text.count(said) == 1, said
    assert "input.steps: [{kind: cov_select, k: 1}]" in text
    assert "left out" not in read(study.results())[0].replace("is left out", "")


def test_a_step_that_appends_leaves_nothing_out(prices, model):
    steps = [{"kind": "cov_select", "k": 1, "mode": "append"}, {"kind": "pca", "k": 1}]
    assert descriptions.left_out(model(rows=prices(), columns=["open"], steps=steps)) == []


def test_columns_are_described_as_they_were_taken(prices, model):
    sentence = descriptions.given(model(rows=prices(), columns=["*", "!close", "!high", "!low"]))
    assert "with the columns open and volume," in sentence and "that trends" in sentence
    steady = prices().assign(steady=prices(seed=1)["volume"])
    assert "that trends" not in descriptions.given(model(rows=steady, columns=["steady"]))


def test_slow_columns_of_the_price_file_show_their_delay(scored, prices, model):
    slow = [joined("cpi", rhythm="monthly", delay_days=75)]
    slow += [joined("rate", rhythm="monthly", delay_days=75, delay_from="params")]
    results = scored(prices()).results(covariates=slow)
    text, _ = read(results)
    assert "cpi monthly 75 days assumed" in text and "rate monthly 75 days stated" in text
    assert "in this study, none is" in text and "Publication dates" not in text
    assert "checksums" not in text

    user = model(rows=prices().assign(cpi=prices(seed=1)["close"]), columns=["cpi"])
    text, _ = read(replace(results, models={"ridge": user}))
    assert "study, none is" not in text and "Publication dates are assumed" in text
    assert "Covariates" not in read(replace(results, covariates=[joined("turnover")]))[0]


def test_twins_are_told_apart(scored, prices, model):
    study = scored(prices(), {"plain": 0.0, "rich": 0.5}, facts={"rich": {"input": {"steps": 1}}})
    models = {"plain": model(), "rich": model(name="more", columns=["volume"])}
    text, _ = read(study.results(models=models))
    assert (
        "rich is given log returns, with the column volume; plain is given log returns. "
        "rich beat plain"
    ) in text
    text, _ = read(study.results(models=models | {"rich": model(name="other", scaler="robust")}))
    assert "rich is given the input other; plain is given the input returns." in text


def test_each_model_has_one_p_value_and_it_is_the_one_that_decides(scored, prices, capsys):
    study = scored(prices(), {"loser": -0.5, "winner": 0.1, "tied": 0.0001}, horizon=2)
    results = study.results()
    table = grids.scores(results)
    assert [heading for heading in table.headings if "p-" in heading] == ["p-value"]
    shown = {row[0]: (row[1], row[-1]) for row in texts(table)}
    assert shown["loser"] == ("worse", "< 0.001") and shown["winner"] == ("better", "< 0.001")
    assert shown["tied"] == ("no evidence", "1.00") and shown["drift"] == ("benchmark", "")
    show(study.result)
    printed = capsys.readouterr().out.splitlines()
    for name in results.models:
        verdict, p = shown[name]
        assert re.findall(r"\(p (?:= )?(.*?)\)", results.verdicts.models[name].sentence) == [p]
        assert any(re.match(rf" *{name} .* {p} .* {verdict}", line) for line in printed)
    assert {row[-1] for row in texts(grids.horizons(results)) if row[0] == "loser"} == {"< 0.001"}


def test_the_sentence_gives_the_error_that_was_tested(scored, prices):
    own = scored(prices(), {"ridge": 0.1}).result.study.models["ridge"]
    assert own.tested_ratio == pytest.approx(0.9)
    assert "significance test, which weighs errors by volatility, 10.0% below" in own.sentence


def test_the_first_screen_bounds_the_gain_and_qualifies_the_answer(scored, prices):
    doubted = {"untrained": 1.0, "reads": ["VIX"]}
    study = scored(prices(200), {"lstm": 0.0}, facts={"lstm": doubted}, assumed=["VIX"])
    top = read(study.results())[0].partition("Scores on the test dates")[0]
    assert top.index("Ledger") < top.index(study.result.study.headline)
    assert "finding nothing says little" in top and "lstm kept its untrained weights" in top
    assert "The publication delay of VIX, read by lstm, was assumed" in top

    results = scored(prices(), {"a": -0.5, "b": 0.1}).results()
    assert "rules out a gain of more than 10.0% in RMSE" in read(results)[0]
    assert results.verdicts.caveats == []
    assert "rules out any gain" in read(scored(prices(), {"a": -0.5}).results())[0]
    assert "rules out" not in read(scored(prices(30)).results())[0]


def test_a_suspect_win_is_explained_once_at_the_top(scored, prices):
    text, _ = read(scored(prices(), {"seer": 0.9}).results())
    top = text.partition("Scores on the test dates")[0]
    assert top.count("no real forecast of a traded price achieves") == 1
    assert "do not rely on its forecast" in text and "Suspect means" in text


def test_the_portfolios_figures_are_those_of_its_value(scored, prices):
    details = scored(prices(series=tuple("ABC")), {"ridge": 0.1}).result.details
    stakes = details["equal_stakes"].query("model == 'ridge'").set_index("traded_at")
    each = details["trading"].query("model == 'ridge'").groupby("traded_at")["total_return"]
    for price, curve in zip(stakes.index, ("equity", "best_case_equity"), strict=True):
        value = pd.Series([1, *details[curve]["ridge"]])
        moves, own = value.pct_change(), stakes.loc[price]
        assert own["total_return"] == pytest.approx(each.mean()[price])
        assert own["total_return"] == pytest.approx(value.iloc[-1] - 1)
        assert own["max_drawdown"] == pytest.approx((1 - value / value.cummax()).max())
        assert own["sharpe"] == pytest.approx(moves.mean() / moves.std(ddof=0) * 261**0.5, rel=0.02)


def test_hundreds_of_series_fit_and_the_extremes_can_be_picked(scored, prices, monkeypatch):
    study = scored(prices(120, series=[f"S{n:02}" for n in range(40)]))
    table = study.result.details["by_series"]
    table.loc[table["model"] == "ridge", "rmse_ratio"] = [1 + n * 7 % 40 / 100 for n in range(40)]
    results = study.results(drawn="S01")
    everything = picker.pick(results, grids.next_forecasts(results))
    assert (len(everything.data["series"]), everything.left_out) == (40, 0)
    monkeypatch.setattr(picker, "MOST_BYTES", 2000)
    few = picker.pick(results, grids.next_forecasts(results))
    assert few.data["marks"] == {"best": "S00", "median": "S20", "worst": "S17"}
    assert {own["name"] for own in few.data["series"]} == {"S00", "S01", "S17", "S20"}
    assert few.left_out == 36


def test_the_prices_of_a_series_have_the_same_decimals():
    table = pd.DataFrame({"series": list("AAAB"), "price": [99.5, 100.25, 101.0, 0.0123]})
    grid = grids.grid(table, {"price": ("Price", amount)})
    assert texts(grid) == [["99.500"], ["100.250"], ["101.000"], ["0.0123000"]]


def test_the_worked_window_has_a_chosen_lookback_or_says_so(scored, prices, model):
    longer = model({"lookbacks": [3, 5]})
    longer.candidate["lookback"] = 5
    plain = model({"lookbacks": [9]})
    plain.candidate["lookback"] = 9
    assert simplest({"longer": longer, "plain": plain}) == "plain"
    study = scored(prices())
    assert "finally chosen for it hold 5" in read(study.results(models={"ridge": longer}))[0]
    assert "finally chosen" not in read(study.results())[0]


def test_sensitivity_needs_a_second_candidate(scored, prices):
    results = scored(prices()).results(plots={"comparison": b""})
    assert "cannot show how sensitive" in read(results)[0]
    trials = pd.concat([results.trials, results.trials.assign(chosen=False)], ignore_index=True)
    results = replace(results, trials=trials)
    assert "This shows how sensitive" in read(results)[0]
    assert [row[1] for row in texts(grids.trials(results))] == ["lookback 3 (chosen)", "lookback 3"]


def test_many_series_are_counted_and_their_verdicts_named(scored, prices):
    table = prices(series=("A", "B"))
    text, _ = read(scored(table, {"seer": 0.1}).results())
    assert "2 of 2" in text and "some model did better than every benchmark on A and B." in text
    assert re.search(r"worst miss of seer was on [\d-]+, in [AB]\.", text)
    assert "The plot shows A only, while the table covers every series." in text
    assert "no series earns a verdict" in read(scored(table).results())[0]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("data/input/my_fund.csv", "“my fund”"),
        ("data/input/x.csv.gz", "“x”"),
        ("data/input/BRK.B.zip", "“BRK.B”"),
        ("https://example.org/get?id=1", "this series"),
    ],
)
def test_a_nameless_series_goes_by_its_file(scored, prices, source, said):
    results = scored(prices(series=("series",))).results()
    results = replace(results, provenance=results.provenance | {"source": source})
    assert f"the next close of {said} better" in read(results)[0]


def test_a_long_model_name_may_wrap_after_an_underscore(scored, prices):
    page = render(scored(prices(), {"ridge_covariates": 0.0, "ridge_vix": 0.0}).results())
    assert "</span>ridge_<wbr>covariates</td>" in page and "</span>ridge_vix</td>" in page


def test_a_long_table_says_how_many_rows_it_leaves_out():
    grid = grids.grid(
        pd.DataFrame({"n": range(600), "none": None}), {"n": ("N", str), "none": ("", str)}
    )
    assert (grid.headings, len(grid.rows), grid.omitted) == (["N"], 500, 100)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (20.081395, "20.0814"),
        (-2506.850098, "-2,506.85"),
        (1.2345678e-6, "1.23457e-06"),
        (1234567890.4, "1,234,567,890"),
        (1.5e18, "1.50000e+18"),
        (0.0, "0"),
    ],
)
def test_amounts(value, text):
    assert phrases.amount(value) == text
