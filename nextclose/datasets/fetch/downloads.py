"""Downloads from a URL. A failed one raises StudyError."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.unpacking import check_size

TIMEOUT = 30  # seconds of silence
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def public_url(url: str, with_query: bool = False) -> str:
    """`url` as it may be printed and committed. Its query is dropped, as it may hold a key."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise StudyError(f"That URL cannot be read ({error}). Copy it again.") from None
    host, query = parts.netloc.rpartition("@")[2], parts.query if with_query else ""
    return parts._replace(netloc=host, query=query, fragment="").geturl()


def download_url(url: str, target: Path) -> None:
    import requests

    shown = public_url(url)
    _require_https(url)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT) as reply:
            _require_https(reply.url)
            if reply.status_code == 429:
                raise StudyError(f"{shown} is limiting requests (status 429). Try again later.")
            if reply.status_code != 200:
                raise StudyError(
                    f"{shown} answered with status {reply.status_code} {reply.reason}. "
                    "Check the address, or download the file in a browser."
                )
            length = reply.headers.get("Content-Length", "")
            check_size(shown, size=int(length) if length.isdigit() else 0)
            with target.open("wb") as file:
                for block in reply.iter_content(1 << 20):
                    file.write(block)
                    check_size(shown, size=file.tell())
    except requests.RequestException as error:
        # The error's own text would repeat the URL with its secrets.
        broken = isinstance(error, requests.exceptions.ChunkedEncodingError)
        cause = "the transfer broke off" if broken else type(error).__name__
        raise StudyError(
            f"{shown} could not be downloaded ({cause}). Check the connection and try again."
        ) from None
    with target.open("rb") as file:
        start = file.read(1000).removeprefix(b"\xef\xbb\xbf").strip().lower()
    if not start:
        raise StudyError(f"{shown} sent an empty reply. Check the address, or try again later.")
    if re.match(rb"<(!|\?xml|html|head|body)", start):
        raise StudyError(
            f"{shown} sent an HTML page, not data. Use the address of the raw file, or download "
            "it in a browser."
        )


def _require_https(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in LOOPBACK):
        raise StudyError(
            f"{public_url(url)} is not an https address. Use one, or download the file yourself."
        )
