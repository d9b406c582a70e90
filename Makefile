PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The machine's uv, or else one of our own. It finds or fetches the Python of .python-version.
OWN_UV := .uv/bin/uv
UV ?= $(or $(shell command -v uv),$(OWN_UV))

.PHONY: install lock demo test lint soak test-package

install: $(INSTALLED)

# From outside the checkout, where pyenv would insist on .python-version.
$(OWN_UV):
	cd / && $(PYTHON) -m pip install --quiet --root-user-action ignore --target "$(CURDIR)/.uv" uv

$(INSTALLED): .python-version requirements.lock pyproject.toml onmt_reat.pth onmt_reat.start | $(UV)
	$(BIN)/python --version 2>/dev/null | grep -qF "Python $$(cat .python-version)." \
		|| $(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --python .venv --exact --compile-bytecode \
		--requirement requirements.lock --editable .
	touch $@

lock: | $(UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --group engines --group dev --universal \
		$(UPGRADE) --no-annotate --custom-compile-command "make lock" -o requirements.lock

demo: $(INSTALLED)
	PATH="$(CURDIR)/$(BIN):$$PATH" python tools/demo.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

soak: $(INSTALLED)
	REAT_SOAK_KILLS=60 $(BIN)/pytest -q -s tests/test_soak.py

test-package: | $(UV)
	UV="$(abspath $(UV))" tools/test_package.sh
