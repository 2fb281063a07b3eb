PYTHON ?= python3
BIN := .venv/bin
# A strict editable install links each file, so it is redone when a folder's listing changes.
FOLDERS := $(shell find engines stream calibration tools -type d -not -name __pycache__)
INSTALL := $(BIN)/pip install --quiet --config-settings editable_mode=strict --editable

.PHONY: demo test lint

demo: .venv/base.stamp
	$(BIN)/unspeckle live

test: .venv/dev.stamp
	$(BIN)/pytest

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .venv && bin/mypy --config-file ../pyproject.toml -p unspeckle
	cd .venv && bin/lint-imports --config ../pyproject.toml --no-cache
	$(BIN)/python .ci/check_wheel.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml $(FOLDERS) | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev.stamp: pyproject.toml $(FOLDERS) | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/base.stamp
