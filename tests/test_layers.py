import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "nextclose"
LAYERS = [
    "core", "datasets", "questions", "inputs", "preparing", "neural", "models", "fitting",
    "scoring", "reporting", "project", "cli", "study", "__main__",
]  # fmt: skip


def test_imports_run_one_way():
    depth = {name: number for number, name in enumerate(LAYERS)}
    upward = [
        (path.name, imported)
        for path in PACKAGE.rglob("*.py")
        for imported in re.findall(
            r"^ *from nextclose(?:\.| import )(\w+)", path.read_text("utf-8"), re.M
        )
        if depth[imported] > depth[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_init_files_are_empty_since_no_stage_declares_them():
    assert [
        path for path in PACKAGE.parent.glob("[ns]*/**/__init__.py") if path.stat().st_size
    ] == []
