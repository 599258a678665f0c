"""Finding a study's files."""

import pytest

from nextclose.datasets.fetch.sources import COVARIATES, INPUT, checksum, locate
from nextclose.datasets.settings import Appendable
from nextclose.datasets.versions.store import find_held


@pytest.mark.parametrize("folder", [INPUT, COVARIATES])
def test_a_download_is_found_in_a_clone_that_has_no_earlier_versions(tmp_path, series, folder):
    path = locate("yahoo:^VIX", tmp_path, folder)
    path.parent.mkdir(parents=True)
    path.write_text(series([20, 21, 19]))
    held = find_held(tmp_path, Appendable(source="yahoo:^VIX", sha256=checksum(path)))
    assert held.path == path


def test_a_folder_of_json_files_has_a_series_for_each(save, read):
    bars = '[{"date": "2024-01-02", "close": 10.5}, {"date": "2024-01-03", "close": 10.6}]'
    save(bars, "folder/AAA.json")
    folder = save(bars, "folder/BRK.B.json").parent
    assert list(read(folder).prices["series"].unique()) == ["AAA", "BRK.B"]


def test_a_json_file_beside_other_tables_is_left_out(save, read, series):
    save('{"title": "Prices"}', "folder/datapackage.json")
    folder = save(series([10.5, 10.6]), "folder/AAA.csv").parent
    assert list(read(folder).prices["series"].unique()) == ["AAA"]
