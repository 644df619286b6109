PYTHON ?= python3
BIN := .venv/bin
SETUP := .venv/installed
CATALOGS := $(wildcard locale/*/LC_MESSAGES/*.po)
unexport PYTHONDONTWRITEBYTECODE # Tests start many processes, and each would compile the project again.

.PHONY: run test test-system test-postgres test-cluster test-slow test-addons test-frameworks check bench lock messages dist

run: $(SETUP)
	$(BIN)/trainshed up $(ARGS)

# Even two cores keep three busy, since many tests wait for a job.
WORKERS ?= 3
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

test: $(SETUP)
	$(PYTEST) -m "not system and not cluster and not slow" $(ARGS)

test-system: $(SETUP)
	$(PYTEST) -m "system and not cluster and not slow" $(ARGS)

# pg_virtualenv, from Debian's postgresql, runs a command beside a throwaway server.
WITH_POSTGRES := TEST_DATABASE_URL=postgres:///postgres pg_virtualenv -t -o max_connections=400

test-postgres: $(SETUP)
	$(WITH_POSTGRES) -o fsync=off $(PYTEST) -m "database and not browser and not cluster" $(ARGS)

# Clusters named by LAB_KUBECONFIG_A and LAB_KUBECONFIG_B are used as they are. Otherwise the lab starts.
WITH_CLUSTERS := $(if $(LAB_KUBECONFIG_A),,$(BIN)/python -m lab run)

test-cluster: $(SETUP)
	$(WITH_CLUSTERS) $(PYTEST) -m "cluster and not slow and not add_ons" $(ARGS)

test-slow: $(SETUP)
	$(WITH_CLUSTERS) $(PYTEST) -m slow --ignore tests/frameworks $(ARGS)

test-frameworks: $(SETUP)
	$(if $(WITH_CLUSTERS),$(BIN)/python -m lab.frameworks)
	$(WITH_CLUSTERS) $(BIN)/pytest tests/frameworks $(ARGS)

test-addons: $(SETUP)
	$(WITH_CLUSTERS) $(PYTEST) tests/add_ons $(ARGS)

bench: $(SETUP)
	$(WITH_CLUSTERS) env $(WITH_POSTGRES) -o fsync=on $(BIN)/python -m benchmarks $(ARGS)

check: $(SETUP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

lock: $(SETUP)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock pyproject.toml $(ARGS)

# Needs GNU gettext. Then fill in what is empty or fuzzy in locale/.
messages: $(SETUP)
	for domain in django djangojs; do $(BIN)/python manage.py makemessages --all --domain $$domain \
		--no-location --no-wrap --no-obsolete --ignore node_modules --ignore vendor --ignore tests; done
	sed -i.bak '/POT-Creation-Date/d' $(CATALOGS) && rm $(CATALOGS:=.bak)

dist: $(SETUP)
	$(BIN)/uv build

$(SETUP): pyproject.toml requirements.lock package.json package-lock.json hatch_build.py $(CATALOGS)
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Trainshed needs Python 3.11 or later: set PYTHON.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps --editable .
	touch $@
