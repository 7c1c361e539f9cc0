PYTHON ?= python3
BIN := .venv/bin
export VEILFACE_MODELS ?= $(CURDIR)/.models

.PHONY: setup demo test lint bench lock

setup: .venv/.installed
	@$(BIN)/python scripts/fetch_models.py "$(VEILFACE_MODELS)"

demo: setup
	$(BIN)/veilface demo

test: setup
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/.torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="photo search"` runs some of them.
bench: setup .venv-peers/.installed
	$(BIN)/python -m benchmarks $(ONLY)

# Needs uv. The peers take dlib from the wheel dlib-bin.
lock:
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra dask --extra demo --extra postgres --group dev pyproject.toml --output-file requirements/dev.txt
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--no-emit-package dlib requirements/peers.in --output-file requirements/peers.txt

.venv/.installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --only-binary :all: --requirement requirements/dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# mypy reads PyTorch's types. Without it, the tests of training are skipped.
.venv/.torch: .venv/.installed
	$(BIN)/python -m pip install --quiet torch==2.13.0
	touch $@

.venv-peers/.installed: requirements/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --no-deps --requirement requirements/peers.txt
	touch $@
