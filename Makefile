PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
TORCH := $(shell grep -o 'torch==[0-9.]*' pyproject.toml)
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PYTEST := $(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo test test-quick test-label-studio test-teachers test-lowest

demo: .venv/.installed
	$(BIN)/learnmart demo

test: .venv/.installed-dev .venv/triton/.installed .venv/transformers/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST)
	PYTHONPATH=.venv/transformers $(BIN)/pytest -q -m slow tests/teachers/test_models.py

test-quick: .venv/.installed-dev
	$(PYTEST) -m "not slow"

# Against a real Label Studio, which is too large and too slow to start for every run.
test-label-studio: .venv/.installed-dev .venv/label-studio/.installed
	$(BIN)/pytest -q tests/adapt/test_label_studio.py

# Against llama.cpp's server and a large entailment model, which download 2 GB. It needs micromamba.
test-teachers: .venv/.installed-dev .venv/transformers/.installed .venv/llama.cpp/.installed
	PYTHONPATH=.venv/transformers $(BIN)/pytest -q tests/teachers/test_real_models.py

# On the oldest version that pyproject.toml allows of each dependency. TESTS narrows the run.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -q $(TESTS)

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --no-compile --no-deps uv $(TORCH)
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--editable '.[dev]'
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# torch comes through pip, because uv does not read the pip settings that choose its CPU build.
.venv/.installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/pip install --quiet --no-compile --no-deps $(TORCH)
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.installed

# The tests of `host` use this client, which would hold other packages to old versions.
.venv/triton/.installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python 'tritonclient[http]'
	touch $@

# transformers would hold tokenizers to an old version, so only the tests that need it have it on their path.
.venv/transformers/.installed: | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(@D) transformers gguf
	touch $@

.venv/llama.cpp/.installed: | $(BIN)/uv
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge llama.cpp
	touch $@

.venv/label-studio/.installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python label-studio
	touch $@
