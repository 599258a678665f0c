# `make` installs the pinned requirements into .venv and runs the study.
# It takes the first of these Pythons that is supported. To choose one: make PYTHON=python3.12
PYTHON ?= python3 python3.13 python3.12 python3.11 python
IS_SUPPORTED = -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null
NO_PYTHON = nextclose needs Python 3.11 to 3.13, and found none among: $(PYTHON). Get one from \
python.org or with `uv python install 3.13`, then run make again.

SYSTEM_PATH := $(PATH)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: study install check chronos

study: install
	@.venv/bin/python -m nextclose check-params
	.venv/bin/dvc repro
	.venv/bin/dvc metrics show

install: .venv/installed

check: install
	.venv/bin/python -m nextclose check

# What a model of the kind chronos needs. On Linux, PyTorch's usual build is for GPUs, and huge.
CPU_TORCH ?= --extra-index-url https://download.pytorch.org/whl/cpu
chronos: install
	.venv/bin/python -m pip install --quiet $(CPU_TORCH) torch==2.13.0 -c requirements.txt
	.venv/bin/python -m pip install --quiet chronos-forecasting==3.0.0 transformers==5.27.1 -c requirements.txt

# An environment is made anew if its Python is not supported, or its first install did not finish.
.venv/installed: requirements.txt
	@if [ -e .venv/unfinished ] || ! .venv/bin/python $(IS_SUPPORTED); then \
	  PATH="$(SYSTEM_PATH)"; \
	  for python in $(PYTHON) ""; do "$$python" $(IS_SUPPORTED) && break; done; \
	  [ -n "$$python" ] || { echo '$(NO_PYTHON)' >&2; exit 1; }; \
	  python=$$("$$python" -c 'import os, sys; print(os.path.realpath(sys.executable))'); \
	  rm -rf .venv && mkdir .venv && touch .venv/unfinished && "$$python" -m venv .venv; \
	fi
	.venv/bin/python -m pip install --quiet -r requirements.txt
	@rm -f .venv/unfinished
	@touch $@

# Tests and benchmarks: present in the repository, absent from a study.
-include development.mk
