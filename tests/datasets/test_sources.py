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
