"""The commands with the real Git and DVC."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def run(folder, *command, fails=False, **variables):
    """Run as someone with no Git identity, for whom nextclose is installed."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "DVC_"))}
    environment |= {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONPATH": str(REPOSITORY),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    command = [str(part) for part in command]
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, encoding="utf-8"
    )
    output = done.stdout + done.stderr
    assert (done.returncode != 0) == fails, output
    assert "Traceback" not in output
    return output


def nextclose(folder, *arguments, **options):
    return run(folder, sys.executable, "-m", "nextclose", *arguments, **options)


def test_an_edited_input_stops_the_run_until_it_is_accepted(tmp_path, table):
    table[:30].to_csv(tmp_path / "my prices.csv", index=False)
    nextclose(
        tmp_path,
        "init",
        "étude 1",
        "--data",
        "my prices.csv",
        "--market",
        "${x}",
        "--kind",
        "price",
    )
    root = tmp_path / "étude 1"
    assert run(root, "git", "status", "--porcelain") == ""
    assert run(root, "git", "ls-files", "data").split() == ["data/input.dvc"]

    file = root / "data/input/my prices.csv"
    pinned = hashlib.sha256(file.read_bytes()).hexdigest()
    table[:31].to_csv(file, index=False)
    output = run(root, "dvc", "repro", "clean", fails=True)
    for part in (pinned, hashlib.sha256(file.read_bytes()).hexdigest(), "nextclose use"):
        assert part in output

    code = root / "nextclose/project/use.py"
    code.write_text(code.read_text(encoding="utf-8") + '\nprint("own code")\n', encoding="utf-8")
    output = nextclose(root / "data", "use")
    assert "own code" in output
    assert "1 row added" in output
    assert "31 daily rows" in run(root, "dvc", "repro", "clean")
    provenance = json.loads((root / "metrics/provenance.json").read_text(encoding="utf-8"))
    assert [provenance[key] for key in ("market", "first", "last")] == [
        "${x}",
        "2015-01-01",
        "2015-02-12",
    ]


def test_outside_a_study_there_is_nothing_to_use(tmp_path):
    assert "not in a study" in nextclose(tmp_path, "use", fails=True)


def test_a_url_written_into_params_is_downloaded_and_verified(desk, table, server):
    content = table.to_csv(index=False).encode()
    desk.init()
    text = desk.text.replace("source: sample", f"source: {server.url}")
    text = text.replace(desk.params["data"]["sha256"], f'"{hashlib.sha256(content).hexdigest()}"')
    (desk.root / "params.yaml").write_text(text, encoding="utf-8")
    server.reply = (200, content, None)
    assert "verified" in run(desk.root, sys.executable, "-m", "stages.fetch")
    server.reply = (200, content + b"\n", None)
    assert "pinned:" in run(desk.root, sys.executable, "-m", "stages.fetch", fails=True)


@pytest.mark.slow
def test_an_experiment_puts_no_prices_in_git(tmp_path, prices):
    table = prices().round({"close": 4})
    table.to_csv(tmp_path / "prices.csv", index=False)
    nextclose(tmp_path, "init", "study", "--preset", "coursework")
    root = tmp_path / "study"
    nextclose(root, "use", "../prices.csv")
    run(root, "dvc", "exp", "run", "-S", "models.lstm.epochs=1")
    history = run(root, "git", "log", "--all", "--patch")
    assert "metrics/test/ridge.json" in history
    assert sum(str(close) in history for close in table["close"]) < 5


@pytest.mark.slow
def test_a_day_appended_trains_nothing(new_study, prices, tmp_path):
    table = prices(rows=401)
    study = new_study(table[:400])
    study.repro()
    table.to_csv(tmp_path / "another name.csv", index=False)
    study.nextclose("use", tmp_path / "another name.csv")
    ran = study.repro()
    assert "predict@ridge" in ran
    assert not [stage for stage in ran if stage.startswith(("train", "fit_scaler"))]


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_in_a_new_environment(tmp_path, prices, route):
    home = tmp_path / "mes études"
    run(tmp_path, sys.executable, "-m", "venv", home / "venv")
    scripts = home / "venv" / ("Scripts" if os.name == "nt" else "bin")
    package = f"git+{REPOSITORY.as_uri()}"
    if route == "wheel":
        run(REPOSITORY, sys.executable, "-m", "build", "--wheel", "--outdir", home)
        [package] = home.glob("*.whl")
    outside = {"PYTHONPATH": "", "PATH": os.pathsep.join([str(scripts), os.environ["PATH"]])}
    run(
        home,
        scripts / "python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        package,
        **outside,
    )
    prices().to_csv(home / "données.csv", index=False)
    run(home, scripts / "nextclose", "init", "étude 1", "--data", "données.csv", **outside)
    run(home / "étude 1", scripts / "dvc", "repro", **outside)
    assert "rmse" in (home / "étude 1/metrics/test/lstm.json").read_text(encoding="utf-8")
    assert (home / "étude 1/report.html").exists()
    assert "No price has changed" in run(home / "étude 1", scripts / "nextclose", "use", **outside)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("train_end: 0.70", "train_end: 2015-12-31", "split.train_end has the date 2015-12-31"),
        ("splits: {}", "splits: {2020-08-31: 4}", 'Write "2020-08-31"'),
        ("real_moves: []", "real_moves: [2000-09-29]", 'Write "2000-09-29"'),
        ("end: null", "end: 2020-02-30", "does not exist"),
    ],
)
def test_a_date_without_quotes_gets_its_remedy(desk, old, new, said):
    desk.init()
    (desk.root / "params.yaml").write_text(desk.text.replace(old, new, 1), encoding="utf-8")
    for command in ("use", "audit", "check", "bundle") if "train" in old else ("check-params",):
        assert said in nextclose(desk.root, command, fails=True)
