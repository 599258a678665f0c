import zipfile

import pytest
from nbformat import v4

from nextclose.core.errors import StudyError
from nextclose.project.bundling import archive, contents, notebook, versions


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "packed").mkdir()
    (tmp_path / "packed/a.txt").write_text("first", encoding="utf-8")
    return tmp_path / "packed"


def test_the_same_files_give_the_same_bytes(folder, tmp_path):
    archive.write(folder, tmp_path / "one.zip")
    (folder / archive.CHECKSUMS).unlink()
    (folder / "a.txt").chmod(0o600)
    archive.write(folder, tmp_path / "two.zip")
    assert (tmp_path / "one.zip").read_bytes() == (tmp_path / "two.zip").read_bytes()


def test_an_earlier_bundle_is_replaced_unless_the_user_added_to_it(folder, tmp_path):
    target = tmp_path / "bundle.zip"
    archive.write(folder, target)
    (folder / "a.txt").write_text("second", encoding="utf-8")
    archive.write(folder, target)
    with zipfile.ZipFile(target, "a") as earlier:
        assert earlier.read("a.txt") == b"second"
        earlier.writestr("essay.txt", "mine")
    theirs = target.read_bytes()
    with pytest.raises(StudyError, match="is not a bundle"):
        archive.write(folder, target)
    assert target.read_bytes() == theirs


def test_a_full_disk_leaves_the_earlier_bundle_and_nothing_else(folder, tmp_path, monkeypatch):
    target = tmp_path / "bundle.zip"
    archive.write(folder, target)
    earlier = target.read_bytes()

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(archive.shutil, "copyfileobj", full)
    with pytest.raises(OSError, match="No space"):
        archive.write(folder, target)
    assert target.read_bytes() == earlier
    assert {path.name for path in tmp_path.iterdir()} == {"packed", "bundle.zip"}


def test_a_broken_link_in_the_notes_is_named(folder, tmp_path):
    try:
        (folder / "video").symlink_to(tmp_path / "gone")
    except OSError:
        pytest.skip("this account may not make links")
    with pytest.raises(StudyError, match="packed/video is a broken link"):
        contents.copy_files(contents.walk(tmp_path, ["packed"]), tmp_path / "copy")


@pytest.mark.parametrize("text", [b"", b"[]", b"{}", b"\xff", b'{"nbformat": 4, "cells": 3}'])
def test_a_damaged_notebook_is_named(tmp_path, text):
    (tmp_path / notebook.NAME).write_bytes(text)
    with pytest.raises(StudyError, match="not a valid notebook"):
        notebook.read(tmp_path / notebook.NAME)


def test_only_a_change_to_the_cells_counts_as_an_edit(tmp_path):
    path = tmp_path / notebook.NAME
    notebook.write_standard(path, v4.new_notebook(cells=[v4.new_code_cell("x = 1")]))
    saved = notebook.read(path)
    saved.cells[0].execution_count = 1
    saved.cells.append(v4.new_code_cell(""))
    notebook.write(path, saved)
    assert notebook.read_edited(path) is None
    saved.cells[1].source = "y = 2"
    notebook.write(path, saved)
    assert notebook.read_edited(path) == saved


def test_packages_off_their_pins_are_found():
    pins = "# pins\nnumpy==1.0 ; python_version < '3'\nnumpy==2.0\npandas==0.1\npytest\nabsent==1\n"
    assert versions.installed(pins).keys() == {"numpy", "pandas", "pytest"}
    assert versions.off_pin(pins, {"numpy": "2.0", "pandas": "3.0", "pytest": "9"}) == ["pandas"]
