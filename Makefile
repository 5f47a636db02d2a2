PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-wheel test-bounds lint bench bench-all

install: .venv/has-base

demo: .venv/has-base
	PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: .venv/has-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder \
		--ignore tests/native/test_wheel.py
	$(MAKE) --jobs 2 test-wheel test-bounds

# Each of these is long and uses one core, so they run side by side.
test-wheel: .venv/has-dev
	$(BIN)/pytest --quiet tests/native/test_wheel.py

test-bounds: .venv/has-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --quiet tests/engine/test_properties.py tests/storage/test_damage.py

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint proto
	proto/generate.sh --check

bench: .venv/has-bench
	$(BIN)/python -m bench.knn
	$(BIN)/python -m bench.core

bench-all: bench
	for name in start embeddings spatial lookup learn tables update interfaces server calls pressure shards large soak; do $(BIN)/python -m bench.$$name || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@
