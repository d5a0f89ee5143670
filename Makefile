PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
PYTEST := $(BIN)/pytest $(PYTEST_ARGS)
# Most of an end-to-end test is waiting, so more of them than cores run at once.
E2E_JOBS ?= 4

.NOTPARALLEL:
.PHONY: help install test lint types test-unit test-db test-e2e test-gitops demo cluster cluster-down \
	soak guards bench-worker bench-hold bench-verify bench-cutover manifests release lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(VENV)/dev.installed ## Make .venv, with the project and its development tools

test: lint types test-unit test-db test-e2e ## Run every check

lint: install ## Check style and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports

types: install ## Check types
	$(BIN)/mypy

test-unit: install ## Run the tests that need no server
	$(PYTEST) -n auto --dist worksteal tests/unit

test-db: install ## Run the tests against PostgreSQL
	$(BIN)/python -m tests.support.postgres_install
	$(PYTEST) -n 4 --dist worksteal tests/db

test-e2e: install ## Run the tests against kind
	$(BIN)/python -m hack.cluster around sh -c '\
		$(PYTEST) -n $(E2E_JOBS) --dist loadgroup -m "not disruptive" tests/e2e && \
		$(PYTEST) -m disruptive tests/e2e'

test-gitops: install ## Run a cutover under Argo CD, and check the advice for Flux and Helm 4
	$(PYTEST) tests/gitops

demo: install ## Show a whole cutover on kind
	$(BIN)/python -m hack.demo

cluster: install ## Start a kind cluster and leave it up for later runs
	$(BIN)/python -m hack.cluster up

cluster-down: install ## Remove that cluster
	$(BIN)/python -m hack.cluster down

soak: install ## Inject faults into real workers, judged by an oracle
	$(BIN)/python -m tests.db.soak $(ARGS)

guards: install ## Take out each guard in turn and see a test fail
	$(BIN)/python -m tests.db.guards $(ARGS)

bench-worker: install $(VENV)/bench.installed ## Measure files erased a second
	$(BIN)/python -m hack.bench.worker $(ARGS)

bench-hold: install ## Measure how long a hold waits during a purge
	$(BIN)/python -m hack.bench.hold $(ARGS)

bench-verify: install ## Measure verify's time and memory on a million files
	$(BIN)/python -m hack.bench.verify $(ARGS)

bench-cutover: install ## Measure the cutover window and the operator's footprint
	$(BIN)/python -m hack.bench.cutover $(ARGS)

manifests: install ## Regenerate the CRDs, the rendered manifests and the generated docs
	$(BIN)/python -m hack.manifests
	$(BIN)/python -m hack.manual

release: install ## Make a release's files in dist/
	$(BIN)/python -m hack.release $(ARGS)

lock: ## Lock requirements/ from pyproject.toml (needs uv)
	$(LOCK) pyproject.toml --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(LOCK) --group build -c requirements/dev.txt -o requirements/build.txt
	$(LOCK) --group bench -c requirements/dev.txt -o requirements/bench.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Install Python 3.11 or later with its venv module (Debian: python3-venv)." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/dev.installed: requirements/dev.txt pyproject.toml | $(BIN)/python
	$(PIP_INSTALL) --require-hashes -r requirements/dev.txt
	$(PIP_INSTALL) --no-deps --no-build-isolation --editable .
	@touch $@

$(VENV)/bench.installed: requirements/bench.txt | $(BIN)/python
	$(PIP_INSTALL) --require-hashes -r requirements/bench.txt
	@touch $@
