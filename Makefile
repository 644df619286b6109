PYTHON ?= python3
BIN := .venv/bin
SETUP := .venv/installed

.PHONY: run test test-cluster check bench lock dist

run: $(SETUP)
	$(BIN)/trainshed up $(ARGS)

test: $(SETUP)
	$(BIN)/pytest -m "not cluster" --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

# Clusters named by LAB_KUBECONFIG_A and LAB_KUBECONFIG_B are used as they are. Otherwise the lab starts.
WITH_CLUSTERS := $(if $(LAB_KUBECONFIG_A),,$(BIN)/python -m lab run)

test-cluster: $(SETUP)
	$(WITH_CLUSTERS) $(BIN)/pytest -m cluster $(ARGS)

bench: $(SETUP)
	$(WITH_CLUSTERS) $(BIN)/python -m benchmarks $(ARGS)

check: $(SETUP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

lock: $(SETUP)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock pyproject.toml $(ARGS)

dist: $(SETUP)
	$(BIN)/uv build

$(SETUP): pyproject.toml requirements.lock package.json package-lock.json hatch_build.py
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Trainshed needs Python 3.11 or later: set PYTHON.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps --editable .
	touch $@
