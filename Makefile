PYTHON ?= python3
BIN = .venv/bin
# Extra packages for `make test`, such as a build of PyTorch; its tests are skipped without one.
WITH ?=

.PHONY: demo test lint bench

demo: .venv/installed-base
	$(BIN)/talweg fit examples/beam.csv --target deflection -o beam.talweg --report beam.html

test: .venv/installed-test
	$(if $(WITH),$(BIN)/pip install --quiet $(WITH))
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA))

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
