PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark figures

demo: .venv/installed
	$(BIN)/neurocomp rsa --model wrn_heavier

# Tests of real data that cannot be had are skipped, so a failed download does not stop the rest.
# The tests run on every core, so each of their processes gets one thread.
test: .venv/installed-dev
	-$(BIN)/neurocomp fetch kriegeskorte92 cichy92 miyawaki bsds45 global_salience >/dev/null
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

# Runs the notebooks in place. They save their figures in figures/.
figures: .venv/installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter execute --inplace notebooks/*.ipynb

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/installed
