# The first of these that is Python 3.11 or newer. Set PYTHON to choose another.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -rs

.PHONY: install quickstart lint lint-python lint-ansible sanity test test-fast test-full test-gpu bench

install: .venv/.installed

# ROOT=/data/me/gpurig chooses the folder, and MIRRORS=china the mirrors.
quickstart: .venv/.installed
	$(BIN)/gpurig apply quickstart $(if $(ROOT),--root '$(ROOT)') $(if $(MIRRORS),-e 'gpurig_mirrors=$(MIRRORS)')
	@command -v gpurig >/dev/null || echo "to get the gpurig command first: source $(BIN)/activate" >&2

lint: .venv/.dev
	$(MAKE) --no-print-directory --jobs=2 lint-python lint-ansible

lint-python: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
	$(BIN)/mypy scripts benchmarks

lint-ansible: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" ansible-lint --offline </dev/null

test: lint
	$(PYTEST) --numprocesses=3 --dist=loadgroup --no-loadscope-reorder --durations=10

# Many of these tests wait for a child process, so there are more processes than cores.
test-fast: .venv/.dev
	$(PYTEST) --numprocesses=4 --dist=worksteal -m 'not (root or network or slow or full or gpu)'

sanity: .venv/.dev
	$(BIN)/python scripts/sanity.py

# It goes on from where it stopped. Delete .venv/test-full.json to start again.
test-full: .venv/.dev
	$(PYTEST) -m full -p tests.support.resuming --resume=.venv/test-full.json

# GPURIG_TEST_PYTHON names an interpreter with a CUDA torch, transformers, TRL and einops.
test-gpu: .venv/.dev
	$(PYTEST) -m gpu

# PARTS chooses among install, fleet, start, status and submit. `PARTS=--help` lists the rest.
bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed $(PARTS)

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "error: gpurig needs Python 3.11 or newer; docs/start/install.md shows how to get one without root" >&2; exit 1; }
	@$(PYTHON) -m venv .venv || { rm -rf .venv; echo "hint: docs/start/install.md shows how to get a whole Python without root" >&2; exit 1; }

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
