import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nextclose.core.params import parse_params
from nextclose.project.appending import append
from nextclose.project.init import init
from nextclose.project.request import Request
from nextclose.project.use import use


@pytest.fixture
def server():
    """A loopback server at `.url` that sends `.reply`: status, body and the length it claims."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = self.server.reply
            self.server.asked.append(self.path)
            self.send_response(status)
            self.send_header("Content-Length", length or len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.url, served.asked = f"http://127.0.0.1:{served.server_port}/prices.csv", []
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def table(prices):
    return prices(rows=120)[["date", "close"]]


@pytest.fixture
def desk(tmp_path, capsys, monkeypatch):
    """Calls `init` and `use` in this process. Git and DVC are left to the end-to-end tests."""
    for module in ("git", "scaffold"):
        monkeypatch.setattr(f"nextclose.project.{module}.run", lambda *_: "")

    class Desk:
        root = tmp_path / "new" / "study"

        def save(self, table, name="prices.csv"):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            table.to_csv(tmp_path / name, index=False)
            return str(tmp_path / name)

        def init(self, source=None, preset="daily", covariates=(), **options):
            init(
                self.root,
                preset,
                Request.of(source and [source], options | {"covariate": list(covariates)}),
            )
            return capsys.readouterr().out

        def use(self, source=None, covariates=(), **options):
            use(
                self.root,
                Request.of(source and [source], options | {"covariate": list(covariates)}),
            )
            return capsys.readouterr().out

        def append(self, source=None, covariates=(), **options):
            options |= {"covariate": list(covariates)}
            append(self.root, Request.of(source and [source], options))
            return capsys.readouterr().out

        @property
        def text(self):
            return (self.root / "params.yaml").read_text(encoding="utf-8")

        @property
        def params(self):
            return parse_params(self.text)

        def files(self):
            paths = [self.root / "params.yaml", *(self.root / "data/input").rglob("*.csv")]
            return {path: path.read_bytes() for path in paths}

    return Desk()
