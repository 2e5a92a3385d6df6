PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TSC := .tools/typescript/node_modules/.bin/tsc
AXE := .tools/axe/node_modules/axe-core/axe.min.js
# Modules are compiled once, when first imported, which is quicker than pip compiling them all.
unexport PYTHONDONTWRITEBYTECODE
export PIP_DISABLE_PIP_VERSION_CHECK = 1

.PHONY: demo test lint docs docs-outputs wheel-check bench faults

demo: $(VENV)/.demo  ## Train three agents, print their table, and write a study file and its report
	$(BIN)/python examples/demo.py demo

# Without npm, the accessibility checks skip.
test: $(VENV)/.test $(if $(shell command -v npm),$(AXE))  ## Run the tests
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.test $(TSC)  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/payload_types.py build/payloads.d.ts
	$(TSC) --checkJs

docs: $(VENV)/.docs  ## Build the manual into build/site; a broken link is an error
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

docs-outputs: $(VENV)/.test  ## Write the examples' outputs and pictures into the manual, and make its notebook
	$(BIN)/python -m tests.manual $(PAGES)

wheel-check:  ## Install the wheel alone, with the newest versions and with the lowest, and use it
	bash .ci/wheel-check newest
	bash .ci/wheel-check lowest

bench: $(VENV)/.test  ## Measure the speed targets; TOPICS="recording reading" picks some
	$(BIN)/pip install --quiet --upgrade --no-deps --target .tools/wandb wandb==0.26.1
	$(BIN)/python -m benchmarks $(TOPICS)

faults: $(VENV)/.test  ## Run the long fault campaign and the fuzzers; SEED=1 picks another campaign
	$(BIN)/python -m tests.faults $(if $(SEED),--seed $(SEED))

$(TSC):
	npm install --silent --no-audit --no-fund --prefix .tools/typescript typescript@7.1.2

$(AXE):
	npm install --silent --no-audit --no-fund --prefix .tools/axe axe-core@4.14.1

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[gymnasium]"
	touch $@

$(VENV)/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[docs]"
	touch $@

# The old frameworks that some tests run inside would clash with the new, so each has its own folder.
$(VENV)/.test: pyproject.toml tests/compat/legacy-requirements.txt tests/integrations/acme-requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[test]"
	$(BIN)/pip install --quiet --upgrade --no-deps --target .tools/legacy -r tests/compat/legacy-requirements.txt
	$(BIN)/pip install --quiet --upgrade --no-deps --target .tools/acme -r tests/integrations/acme-requirements.txt
	touch $@
