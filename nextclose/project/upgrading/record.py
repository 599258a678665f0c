"""The record of a release's files, from which an upgrade tells the user's edits from ours.

`init` and `upgrade` put one in the study. Those of earlier releases are in releases/.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from nextclose.core.errors import StudyError
from nextclose.core.settings import Settings
from nextclose.project.git import git

RECORD = ".nextclose-release.json"
RELEASES = Path(__file__).parent / "releases"
# Users are expected to edit these files, so their merge must not depend on Git's history.
OFTEN_EDITED = (
    ".gitignore", "dvc.yaml", "nextclose/inputs/features.py", "params.yaml", "requirements.txt",
)  # fmt: skip

Files = dict[str, str]  # the text of each file, by its path in the study


def read_file(path: Path) -> str:
    """A file as Git stores it. Bytes that are not UTF-8 are escaped; `write_file` restores them."""
    text = path.read_bytes().decode("utf-8-sig", errors="surrogateescape")
    return text if "\0" in text else text.replace("\r\n", "\n")


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))


def blob_id(text: str) -> str:
    """The name under which Git stores a file with this text."""
    content = text.encode(errors="surrogateescape")
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


class Record(Settings):
    version: str
    blobs: dict[str, str]  # Git's name for each file of the release
    originals: Files  # the text of those that Git's history may lack

    @classmethod
    def of(cls, version: str, release: Files, merged: tuple[str, ...] = ()) -> Self:
        """`merged` names the files that the study commits with the user's edits in them."""
        return cls(
            version=version,
            blobs={name: blob_id(text) for name, text in sorted(release.items())},
            originals={name: release[name] for name in sorted({*OFTEN_EDITED, *merged})},
        )

    def as_text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def original(self, root: Path, name: str) -> str | None:
        """The file `name` as it was released, or None if the study at `root` no longer has that."""
        if name in self.originals:
            return self.originals[name]
        with suppress(StudyError):
            return git(root, "cat-file", "blob", self.blobs[name])
        return None


def read_record(root: Path, version: str) -> Record:
    """The record of release `version`, which the study at `root` holds.

    Ours is preferred to the study's. A study made from an edited copy of nextclose has recorded
    those edits as part of the release, and the upgrade would then drop them.
    """
    records = []
    for path in (root / RECORD, RELEASES / f"{version}.json"):
        with suppress(FileNotFoundError, ValidationError):
            records.append(Record.model_validate_json(path.read_bytes()))
    records = [record for record in records if record.version == version]
    if not records:
        raise StudyError(
            f"{RECORD} is missing, damaged or not about release {version}, so your edits cannot "
            "be told from the release's code. Restore it from Git, then upgrade again."
        )
    blobs = records[-1].blobs
    originals = {
        name: text
        for record in records
        for name, text in record.originals.items()
        if blob_id(text) == blobs.get(name)
    }
    return Record(version=version, blobs=blobs, originals=originals)
