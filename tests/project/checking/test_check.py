import pytest

from nextclose.project.checking.tolerance import mismatches


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("params.yaml", "seed: 2026", "seed: 1", "train@ridge: seed changed in params.yaml"),
        (
            "nextclose/models/ridge.py",
            "6, 0, 13",
            "6, 0, 7",
            "nextclose/models/ridge.py is modified",
        ),
        ("metrics/test/ridge.json", '"mae": ', '"mae": 1', "evaluate: metrics/test is modified"),
    ],
)
def test_a_stale_lock_fails(study, name, old, new, expected):
    study.edit(name, old, new)
    assert expected in study.nextclose("check", fails=True)


@pytest.mark.slow
def test_a_clone_with_only_the_input_data_passes(study, tmp_path):
    study.run("git", "clone", study.root, tmp_path / "clone")
    (study / "data/input").rename(tmp_path / "clone/data/input")
    assert type(study)(tmp_path / "clone").nextclose("check").count("ok  ") == 3


@pytest.mark.slow
def test_an_unseeded_model_fails(study):
    study.edit(
        "nextclose/models/ridge.py", "y_mean - flat", "np.random.rand() * 1e-9 + y_mean - flat"
    )
    study.repro()
    output = study.nextclose("check", fails=True)
    assert "different bytes" in output and "models/trained/ridge/weights.npz" in output


@pytest.mark.slow
def test_doctored_metrics_fail_even_with_a_matching_lock(study):
    study.edit("metrics/test/ridge.json", '"mae": ', '"mae": 1')
    study.dvc("commit", "--force")
    assert "metrics/test/ridge.json: mae is 1" in study.nextclose("check", fails=True)


def test_the_tolerance_is_tight_near_persistence_and_wider_far_from_it():
    near, far = {"rmse": 20.0, "rmse_ratio": 0.999}, {"rmse": 40.0, "rmse_ratio": 0.3}
    assert mismatches(near | {"rmse": 20.01}, near) == []
    assert mismatches(near | {"rmse": 20.03}, near) == ["rmse is 20.03, but a fresh run gives 20.0"]
    assert mismatches(far | {"rmse": 42.0}, far) == []
    assert mismatches(far | {"rmse": 44.0}, far) != []
    assert mismatches(far | {"verdict": "better"}, far | {"verdict": "worse"}) != []


@pytest.mark.parametrize(
    ("fresh", "key", "rounded", "wrong"),
    [
        ({"qlike": 0.4, "qlike_ratio": 0.9}, "qlike", 0.403, 0.41),
        ({"qlike": 0.4, "qlike_ratio": 0.9}, "qlike_ratio", 0.905, 0.92),
        ({"rank_ic": 0.03}, "rank_ic", 0.031, 0.04),
    ],
)
def test_the_figures_of_other_questions_have_a_tolerance_too(fresh, key, rounded, wrong):
    assert mismatches(fresh | {key: rounded}, fresh) == []
    assert mismatches(fresh | {key: wrong}, fresh) != []
