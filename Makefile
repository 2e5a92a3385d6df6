PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Modules are compiled once, when first imported, which is quicker than pip compiling them all.
unexport PYTHONDONTWRITEBYTECODE
export PIP_DISABLE_PIP_VERSION_CHECK = 1

.PHONY: demo test lint wheel-check bench faults

demo: $(VENV)/.demo  ## Train three agents, print their table, and write a figure and a report
	$(BIN)/python examples/demo.py demo

test: $(VENV)/.test  ## Run the tests
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.test  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:  ## Install the wheel alone, with the newest dependencies, and use it
	bash .ci/wheel-check $(PYTHON)

bench: $(VENV)/.test  ## Measure the speed targets; TOPICS="recording reading" picks some
	$(BIN)/python -m benchmarks $(TOPICS)

faults: $(VENV)/.test  ## Run the long fault campaign and the fuzzers; SEED=1 picks another campaign
	$(BIN)/python -m tests.faults $(if $(SEED),--seed $(SEED))

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[gymnasium]"
	touch $@

# The old frameworks that some tests run inside would clash with the new, so each has its own folder.
$(VENV)/.test: pyproject.toml tests/compat/legacy-requirements.txt tests/integrations/acme-requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[test]"
	$(BIN)/pip install --quiet --upgrade --no-deps --target .tools/legacy -r tests/compat/legacy-requirements.txt
	$(BIN)/pip install --quiet --upgrade --no-deps --target .tools/acme -r tests/integrations/acme-requirements.txt
	touch $@
