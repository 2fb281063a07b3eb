PYTHON ?= python3
REPORT ?= build/gpu-check.md
BIN := .venv/bin
# A strict editable install links each file, so it is redone when a folder's listing changes.
FOLDERS := $(shell find engines stream calibration tools -type d -not -name __pycache__)
# PyGObject compiles against system packages. Without them its tests are skipped.
GSTREAMER := $(shell pkg-config --exists gobject-introspection-1.0 cairo 2>/dev/null && echo ,gstreamer)
# The extra that suits this machine's card, if it has a usable one. The tests build engines even without.
GPU := $(shell $(PYTHON) -P engines/runtimes/gpu/card.py)
GPU_FOR_TESTS := $(if $(filter Linux_x86_64,$(shell uname -sm | tr ' ' _)),$(if $(findstring cu12,$(GPU)),tensorrt-rtx-cu12,tensorrt-rtx),cuda)
INSTALL := $(BIN)/pip install --quiet --config-settings editable_mode=strict --editable
# The tests keep every core busy, so thread pools, fresh pages and compiling Python again only cost time.
THRIFTY := OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728 \
	PYTHONDONTWRITEBYTECODE=

PYTEST := $(THRIFTY) $(BIN)/pytest -n 3 --dist worksteal
SKIPPED := build/skipped-tests.txt

.PHONY: demo test test-skipped lint figures pictures gpu-check

demo: .venv/base.stamp
	$(BIN)/unspeckle live $(DEMO_OPTIONS)

test: .venv/dev.stamp
	$(PYTEST) --list-skipped=$(SKIPPED)

# The tests that were skipped last time, now that what they lacked is there. It fails if any is skipped again.
test-skipped: .venv/dev.stamp
	test ! -s $(SKIPPED) || $(PYTEST) --list-skipped=$(SKIPPED) @$(SKIPPED)
	test -f $(SKIPPED) -a ! -s $(SKIPPED)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .venv && bin/mypy --config-file ../pyproject.toml -p unspeckle
	cd .venv && bin/lint-imports --config ../pyproject.toml --no-cache
	$(BIN)/python .ci/check_wheel.py

figures: .venv/dev.stamp
	PYTHONPATH=tests/support $(BIN)/python benchmarks/figures.py $(ONLY)

pictures: .venv/dev.stamp
	PYTHONPATH=tests/support $(BIN)/python docs/pictures/draw.py

# Installs nothing, as a GPU machine may be offline: it takes the packages that are there.
gpu-check:
	mkdir -p build/import && ln -sfn ../.. build/import/unspeckle
	PYTHONPATH=$(CURDIR)/build/import $(or $(wildcard $(BIN)/python),$(PYTHON)) -m unspeckle.tools.gpu_check \
		$(REPORT) --tests tests/engines/runtimes/gpu/on_device

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml $(FOLDERS) | $(BIN)/pip
	$(INSTALL) .
	$(if $(GPU),$(INSTALL) '.[$(GPU)]' || echo "The GPU extra $(GPU) could not be installed. The demo goes on with the CPU.")
	touch $@

.venv/dev.stamp: pyproject.toml $(FOLDERS) | $(BIN)/pip
	$(INSTALL) '.[dev,$(GPU_FOR_TESTS)$(GSTREAMER)]'
	touch $@
