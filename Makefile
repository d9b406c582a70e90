PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint soak test-package

install: $(INSTALLED)

# PyTorch brings the GPU libraries of its platform. All else comes without dependencies, as
# OpenNMT-py and Pyserini declare an old PyTorch and gigabytes that we never import.
$(INSTALLED): requirements.lock setup.cfg onmt_reat.pth
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock torch
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	cp onmt_reat.pth "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
	touch $@

demo: $(INSTALLED)
	PATH="$(CURDIR)/$(BIN):$$PATH" python tools/demo.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -q

soak: $(INSTALLED)
	REAT_SOAK_KILLS=60 $(BIN)/pytest -q -s tests/test_soak.py

test-package:
	PYTHON="$(PYTHON)" tools/test_package.sh
