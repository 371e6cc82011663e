# Each target sets up what it needs in .venv. With uv on the PATH, an old system Python is no obstacle.
VENV := .venv
BIN := $(VENV)/bin
PLACO := .venv-placo
UV := $(shell command -v uv)
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$p -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$p && break; done)
INSTALL = $(if $(UV),$(UV) pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install) --quiet -c constraints.txt

.PHONY: demo test lint bench constraints

demo: $(VENV)/.base
	$(BIN)/kinecho demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev $(PLACO)/.done
	$(PLACO)/bin/python benchmarks/arms.py
	for script in $(filter-out benchmarks/arms.py,$(wildcard benchmarks/[a-z]*.py)); do $(BIN)/python $$script || exit; done

constraints: $(VENV)/.dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --upgrade \
		--no-annotate --no-header pyproject.toml -o constraints.txt

$(BIN)/python:
ifneq ($(UV),)
	$(UV) venv --quiet --seed --python '$(or $(PYTHON),>=3.11)' $(VENV)
else ifneq ($(PYTHON),)
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }
else
	$(error kinecho needs Python 3.11 or later. Install it, or install uv (pip install uv), which will fetch one)
endif

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing kinecho in $(VENV), which takes a minute or two."
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing kinecho and its test tools in $(VENV), which takes a minute or two."
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.base

# placo needs an older numpy than constraints.txt has.
$(PLACO)/.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv $(PLACO)
	$(PLACO)/bin/python -m pip install --quiet -e . placo==0.10.2
	@touch $@
