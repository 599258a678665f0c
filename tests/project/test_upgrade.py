"""`nextclose upgrade` from today's code to a made-up next release, with the real Git."""

import shutil

import pytest

from nextclose.core.errors import StudyError
from nextclose.core.params import parse_params
from nextclose.project import scaffold
from nextclose.project import upgrade as command
from nextclose.project.git import commit, git
from nextclose.project.init import init
from nextclose.project.request import Request
from nextclose.project.upgrading.record import read_file, write_file
from nextclose.project.version import VERSION

FEATURES, VERSION_FILE = "nextclose/inputs/features.py", "nextclose/project/version.py"
WORDS, MOVED = "nextclose/core/words.py", "nextclose/core/phrasing.py"
MINE = '\n\n@feature\ndef mine(rows):\n    return rows["close"] * 2\n'
THEIRS = '\n\n@feature\ndef theirs(rows):\n    return rows["close"] * 3\n'


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("upgrade") / "study"
    init(root, "daily", Request.of(None, {}))
    return root


@pytest.fixture
def old(made, tmp_path, monkeypatch, capsys):
    """A study, and the files of the next `release`, which a test may change before `upgrade`."""

    class Old:
        root = shutil.copytree(made, tmp_path / "study")
        release = scaffold.release_files()

        def read(self, name):
            return read_file(self.root / name)

        def append(self, name, text):
            write_file(self.root / name, self.read(name) + text)

        def commit(self):
            git(self.root, "add", "--all")
            commit(self.root, "My work")

        def squash(self):
            shutil.rmtree(self.root / ".git")
            git(self.root, "init")
            self.commit()

        def upgrade(self, version="9.0.0"):
            self.release[VERSION_FILE] = f'VERSION = "{version}"\n'
            monkeypatch.setattr(command, "VERSION", version)
            monkeypatch.setattr(scaffold, "release_files", lambda: self.release)
            command.upgrade(self.root)
            return capsys.readouterr().out

        def state(self):
            files = [p for p in self.root.rglob("*") if p.is_file() and ".git" not in p.parts]
            return {path: path.read_bytes() for path in files}

        def refusal(self, **options):
            def everything():
                return self.state(), git(self.root, "status"), git(self.root, "log")

            before = everything()
            with pytest.raises(StudyError) as refused:
                self.upgrade(**options)
            assert everything() == before
            return str(refused.value)

    return Old()


def test_it_is_one_commit_that_can_be_reverted(old):
    old.release["nextclose/new/thing.py"] = "X = 1\n"
    old.release["stages/report.py"] += "# Changed.\n"
    old.release["requirements.txt"] += "zzz==1.0\n"
    gone = [name for name in old.release if name.startswith("nextclose/project/checking/")]
    old.release = {name: text for name, text in old.release.items() if name not in gone}
    write_file(old.root / "notes/draft.md", "Not committed.")
    before = old.state()
    write_file(old.root / "nextclose/project/checking/__pycache__/audit.pyc", "")

    output = old.upgrade()
    assert "These stages will rerun: report.\n" in output
    assert "pip install" in output
    assert {name: old.read(name) for name in old.release} == old.release
    assert not (old.root / "nextclose/project/checking").exists()
    assert git(old.root, "rev-list", "--count", "HEAD") == "2\n"
    assert git(old.root, "status", "--porcelain") == "?? notes/\n"
    assert "already" in old.upgrade()
    git(old.root, "revert", "--no-edit", "HEAD")
    assert old.state() == before


def test_uncommitted_params_survive_the_upgrade_and_its_revert(old):
    old.release["params.yaml"] += "  colour: red  # of lines\n"
    old.append("params.yaml", "# My last word.\n")
    before = old.state()
    assert "plot.colour" in old.upgrade()
    assert parse_params(old.read("params.yaml"))["plot"]["colour"] == "red"
    git(old.root, "revert", "--no-edit", "HEAD")
    assert old.state() == before


def test_a_feature_survives_two_upgrades_and_squashed_history(old):
    old.append(FEATURES, MINE)
    for version, added in (("9.0.0", THEIRS), ("10.0.0", THEIRS.replace("theirs", "later"))):
        old.squash()
        old.release[FEATURES] += added
        assert f"Kept your edits to: {FEATURES}." in old.upgrade(version)
        assert old.read(FEATURES) == old.release[FEATURES] + MINE


def test_edits_and_imports_follow_a_file_that_moved(old):
    old.release[MOVED] = "# A new first line.\n" + old.release.pop(WORDS)
    old.append(WORDS, "# My last line.\n")
    model = "def fit():\n    from nextclose.core.words import listed as joined\n"
    write_file(old.root / "nextclose/models/mine.py", model)
    old.commit()
    old.upgrade()
    assert old.read(MOVED) == old.release[MOVED] + "# My last line.\n"
    assert old.read("nextclose/models/mine.py") == model.replace("words", "phrasing")


def test_lists_merge_and_the_users_readme_stays(old):
    for name in (".gitignore", "requirements.txt", "README.md"):
        old.append(name, "mine\n")
        old.release[name] += "theirs\n"
    old.commit()
    old.upgrade()
    assert old.read(".gitignore").endswith("theirs\nmine\n")
    assert old.read("requirements.txt").endswith("theirs\nmine\n")
    assert old.read("README.md").endswith(".\nmine\n")


def test_results_that_are_no_longer_written_are_removed(old):
    for name in ("metrics/scores.csv", "metrics/trials.csv", "metrics/verdicts.json"):
        write_file(old.root / name, "1")
    old.commit()
    for name in ("scores.csv", "trials.csv"):
        old.release["dvc.yaml"] = old.release["dvc.yaml"].replace(name, f"new_{name}")
    assert "metrics/scores.csv, metrics/trials.csv" in old.upgrade()
    assert [path.name for path in old.root.glob("metrics/*")] == ["verdicts.json"]
    assert git(old.root, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("name", "mine", "theirs", "cause"),
    [
        ("stages/report.py", "# Mine.\n", "# Theirs.\n", "the same lines"),
        ("nextclose/models/mine.py", "# Mine.\n", "# Theirs.\n", "Rename yours"),
        ("nextclose/models/mine.py", "from nextclose.core.words import gone\n", None, "`gone`"),
        ("nextclose/models/mine.py", "import nextclose.gone\n", None, "nextclose.gone"),
        ("stages/report.py", "# Mine.\n", None, "removed"),
        (FEATURES, MINE, THEIRS.replace("theirs", "mine"), "`mine`"),
        ("requirements.txt", "Some_Lib==1.0\n", "some-lib==2.0\n", "some-lib at 1.0"),
    ],
)
def test_a_conflict_changes_nothing_and_names_the_file(old, name, mine, theirs, cause):
    base = old.release.pop(name, "")
    write_file(old.root / name, base + mine)
    old.commit()
    if theirs:
        old.release[name] = base + theirs
    message = old.refusal()
    assert f"{name}: " in message
    assert cause in message


def test_an_original_that_history_lacks_can_be_supplied(old, made):
    old.append(WORDS, "# My last line.\n")
    old.squash()
    old.release[WORDS] = "# A new first line.\n" + old.release[WORDS]
    assert "git hash-object -w" in old.refusal()
    git(old.root, "hash-object", "-w", str(made / WORDS))
    old.upgrade()
    assert old.read(WORDS) == old.release[WORDS] + "# My last line.\n"


@pytest.mark.parametrize("name", ["dvc.yaml", "stages/clean.py", "nextclose/models/mine.py"])
def test_uncommitted_code_is_refused(old, name):
    write_file(old.root / name, old.release.get(name, "") + "# Mine.\n")
    assert f"uncommitted changes to its code: {name}" in old.refusal()


def test_a_downgrade_is_refused(old):
    assert f"has release {VERSION}" in old.refusal(version="0.1.9")


def test_a_study_outside_git_is_refused(old):
    shutil.rmtree(old.root / ".git")
    with pytest.raises(StudyError, match="git init"):
        old.upgrade()


def test_a_commit_that_fails_leaves_the_study_as_it_was(old, monkeypatch):
    def fail(*_):
        raise StudyError("The disk is full.")

    monkeypatch.setattr(command, "commit", fail)
    old.release[MOVED] = old.release.pop(WORDS)
    assert "disk" in old.refusal()
