"""The question to ask when a file can be read in several ways."""

import json
from collections.abc import Sequence

from nextclose.core.words import listed
from nextclose.datasets.settings import OpenQuestion

MOST_ANSWERS = 100


class Choice(OpenQuestion):
    """A question that the param `clean.<key>` settles. Each answer is a value and its meaning."""

    def __init__(self, problem: str, key: str, answers: Sequence[tuple[object, str]]) -> None:
        self.key = key
        lines = [
            f"{key}: {json.dumps(value, ensure_ascii=False)}   # {meaning}"
            for value, meaning in answers
        ]
        super().__init__(
            f"{problem}\n  Set clean.{key} in params.yaml by pasting one of these lines:\n    "
            + listed(lines, MOST_ANSWERS, "\n    ")
        )
