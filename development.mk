# Targets for working on nextclose itself.
.PHONY: develop lint test test-slow bench pins

develop: .venv/developing

.venv/developing: .venv/installed requirements-dev.txt
	.venv/bin/python -m pip install --quiet -r requirements.txt -r requirements-dev.txt
	touch $@

lint: develop
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

test: lint
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not slow"

# New environments, a Dask cluster, a browser, Chronos, audits of every preset, and killed runs.
test-slow: develop chronos
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile -m slow

# Darts and NeuralForecast side by side with nextclose: make bench DATA=path/to/prices
bench: install
	test -x .venv-peers/bin/python || .venv/bin/python -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r benchmarks/peers/requirements.txt
	.venv/bin/python -m benchmarks.peers --data "$(DATA)"

# Pins resolved for Python 3.11 also hold for 3.12 and 3.13, but not the other way round.
PIN = uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
pins:
	$(PIN) pyproject.toml -o requirements.txt
	$(PIN) pyproject.toml --extra yahoo --extra dask --group dev -c requirements.txt | grep -vxFf requirements.txt > requirements-dev.txt
