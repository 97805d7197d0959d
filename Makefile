PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The build of PyTorch: cpu, cu126 for an older GPU or driver, or auto to go by the driver.
# Without it, pip's own. A choice is kept for later commands.
INSTALLED_TORCH := $(shell cat $(VENV)/.installed 2>/dev/null)
TORCH := $(INSTALLED_TORCH)
# Tests run side by side, a thread each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

export DVC_NO_ANALYTICS := 1

.PHONY: results setup test test-slow test-slurm test-gpu

# `calibrant run` checks params.yaml and then runs `dvc repro`.
results: setup
	@git rev-parse --git-dir >/dev/null 2>&1 || { echo "DVC needs git: running git init."; git init -q; }
	$(BIN)/calibrant run

setup: $(VENV)/.installed

ifneq ($(TORCH),$(INSTALLED_TORCH))
.PHONY: $(VENV)/.installed
endif
# uv knows where PyTorch publishes each build.
INSTALL_TORCH := $(BIN)/python -m pip install uv && $(BIN)/python -m uv pip install --torch-backend=$(TORCH) --constraint constraints.txt torch torchvision

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Calibrant needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	@case '$(TORCH)' in ''|auto|cpu|cu[0-9][0-9][0-9]|rocm[0-9].[0-9]) ;; *) echo "TORCH=$(TORCH) is no build of PyTorch. Use cpu, cu126 or auto."; exit 1;; esac
	$(PYTHON) -m venv $(VENV)
ifneq ($(TORCH),$(INSTALLED_TORCH))
# Another build needs other NVIDIA libraries, so it gets a new environment, once it is known to exist.
	$(if $(TORCH),$(INSTALL_TORCH) --reinstall --dry-run --quiet)
	$(PYTHON) -m venv --clear $(VENV)
endif
	$(if $(TORCH),$(INSTALL_TORCH))
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@echo '$(TORCH)' >$@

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

# It installs nothing, so that it runs on a node without a network. It writes gpu-results.md.
test-gpu:
	$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -m tests.gpu $(OPTIONS)
