PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/.tools/render/bin:$(PATH)

.PHONY: demo test test-browser test-engines lint tools docs schema

demo: .venv/.installed
	@$(BIN)/python scripts/install_tools.py render
	@PATH="$(CURDIR)/$(BIN):$$PATH" scripts/demo.sh

test: tools
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

test-browser: tools
	$(BIN)/pytest -m browser $(ARGS)

test-engines: tools
	@$(BIN)/python scripts/install_tools.py kubernetes-1.29
	$(BIN)/pytest -m engines $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

schema: .venv/.installed
	$(BIN)/python -m scripts.chart_schema

docs: schema
	$(BIN)/presync explain --reference > docs/rules.md

tools: .venv/.installed
	@$(BIN)/python scripts/install_tools.py render helm3 kubernetes-1.34 services
	@$(BIN)/python -m compileall -q service

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
