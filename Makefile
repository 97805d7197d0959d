PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Tests run side by side, a thread each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

export DVC_NO_ANALYTICS := 1

.PHONY: results setup test test-slow test-slurm

# `calibrant run` checks params.yaml and then runs `dvc repro`.
results: setup
	@git rev-parse --git-dir >/dev/null 2>&1 || { echo "DVC needs git: running git init."; git init -q; }
	$(BIN)/calibrant run

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Calibrant needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@touch $@

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(PYTEST) -m "not slow"

test-slow: setup
	$(PYTEST) -m "slow and not slurm"

# It needs root, and installs Slurm from Debian's packages if that is missing.
test-slurm: setup
	.ci/with-slurm env OMP_NUM_THREADS=1 $(BIN)/pytest -m slurm
