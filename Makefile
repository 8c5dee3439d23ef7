PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test test-model lint faults bench bench-model servers

demo: .venv/plain
	$(BIN)/hazecut demo

test: .venv/dev servers
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

# Downloads TensorFlow and ResNet-18. tflite-runtime 2.14 needs NumPy 1 and Python 3.11.
test-model: .venv/model .venv-tflite/ready
	HAZECUT_TFLITE_PYTHON=$(CURDIR)/.venv-tflite/bin/python $(BIN)/pytest tests/model

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/dev servers
	$(BIN)/pytest -s tests/system/test_faults.py --faults 200

bench: .venv/bench .venv-kotori/ready servers
	$(BIN)/python -m bench.ingest --kotori .venv-kotori/bin/kotori
	for name in closing current_conditions analyze calibration episodes forecast devices push api history hub year node page first_screen operations; do \
		$(BIN)/python -m bench.$$name || exit; \
	done

bench-model: .venv/bench .venv/model
	$(BIN)/python -m bench.cnn
	$(BIN)/python -m bench.winograd
	$(BIN)/python -m bench.nightly

servers:
	@sh tests/install-servers.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[dev]'
	touch $@

.venv/bench: .venv/dev
	$(PIP) --editable '.[bench]'
	touch $@

.venv/model: .venv/dev
	$(PIP) --editable '.[model]'
	touch $@

.venv-tflite/ready: pyproject.toml
	python3.11 -m venv .venv-tflite
	.venv-tflite/bin/pip install --quiet --editable . tflite-runtime==2.14.0 'numpy<2'
	touch $@

.venv-kotori/ready:
	$(PYTHON) -m venv .venv-kotori
	.venv-kotori/bin/pip install --quiet 'kotori[daq]==0.29.*'
	touch $@
