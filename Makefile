PYTHON ?= python3
UV_VERSION := 0.14.0
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

# uv does not read pip's settings, so pass it the package index that they name.
INDEX = $${PIP_INDEX_URL:-$$(.venv/bin/python -m pip config get global.index-url 2>/dev/null)}
UV = index="$(INDEX)"; [ -z "$$index" ] || export UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$$index}"; .venv/bin/uv
INSTALL = $(UV) pip install --quiet --python .venv --compile-bytecode
PYTEST = .venv/bin/pytest -n 2 --dist worksteal

.PHONY: repro setup ui test test-all check bench pins

repro: setup
	.venv/bin/dvc repro

setup: .venv/installed
	@test -e .git || git init --quiet

ui: setup
	.venv/bin/digitlab ui

test: setup .venv/installed-dev
	$(PYTEST) -m "not slow"

# Run the quick tests, and then the slow ones: clusters, kills, installs and long trainings.
test-all: test
	$(PYTEST) -m slow

check: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports

# `make bench BENCH=edit` runs one; `BENCH=all` adds the long ones.
bench: setup .venv/installed-dev
	.venv/bin/python -m benchmarks $(BENCH)

pins: .venv/bin/uv
	$(UV) pip compile $(PIN) pyproject.toml -o requirements.txt
	$(UV) pip compile $(PIN) --group dev -c requirements.txt -o requirements-dev.txt
PIN := --quiet --universal --python-version 3.11 --no-header --no-annotate

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "digitlab needs Python 3.11 to 3.14, and this is %d.%d. Choose another: make PYTHON=python3.13" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)

.venv/installed: requirements.txt pyproject.toml | .venv/bin/uv
	@echo "Installing the pinned requirements into .venv"
	@$(INSTALL) -r requirements.txt -e .
	@if [ "$$(uname -sm)" = "Linux x86_64" ] && nvidia-smi -L >/dev/null 2>&1; then \
		echo "Found an NVIDIA driver: installing TensorFlow's CUDA libraries"; \
		$(INSTALL) -c requirements.txt -e ".[gpu]"; \
	fi
	@.venv/bin/python -m compileall -q pipeline
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	@$(INSTALL) -r requirements-dev.txt
	@touch $@
