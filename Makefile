PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
PYTEST := $(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo test test-quick

demo: .venv/.installed
	$(BIN)/learnmart demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST)

test-quick: .venv/.installed-dev
	$(PYTEST) -m "not slow"

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# torch comes through pip, because uv does not read the pip settings that choose its CPU build.
.venv/.installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/pip install --quiet --no-compile --no-deps $(shell grep -o 'torch==[0-9.]*' pyproject.toml)
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.installed
