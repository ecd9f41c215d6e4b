PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-engines lint bench

demo: .venv/.base
	mkdir -p build
	$(BIN)/catfold encode examples/flights.csv --target late -o build/flights.csv --save build/flights.catfold
	$(BIN)/catfold apply build/flights.catfold examples/new_flights.csv -o build/new_flights.csv

test: .venv/.test
	$(BIN)/pytest -q -n auto

test-engines: .venv/.engines
	$(BIN)/pytest -q -m engines

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/python benchmarks/headline.py

.venv/.base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

# One marker file for each extra of pyproject.toml.
.venv/.%: .venv/.base
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
