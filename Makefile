PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Most of a test's time is spent waiting for servers and leases.
TEST_PROCESSES ?= 4
SEEDS ?= 1 2 3 4 5
TRIALS ?= 80
MACHINES ?= 120
FIRST_SEED ?= 0

.PHONY: demo test test-long differential differential-kubelet lint bench chaos soak pins

demo: $(INSTALLED)
	$(BIN)/fleetcrew demo

# Tests start hundreds of processes, which would each compile the source where Python may not cache it.
# They run in the order of their folders, so that the short unit tests fill the end.
test: MARKED = not long
test-long: MARKED = long
test test-long: $(INSTALLED)
	$(BIN)/python -m compileall -q fleetcrew tasks workers
	$(BIN)/pytest -n $(TEST_PROCESSES) --dist loadfile --no-loadscope-reorder -m "$(MARKED)"

differential: $(INSTALLED)
	DIFFERENTIAL_SEEDS="$(SEEDS)" DIFFERENTIAL_TRIALS="$(TRIALS)" \
		$(BIN)/pytest -v tests/integration/test_differential*.py

differential-kubelet: $(INSTALLED)
	KUBELET_MACHINES="$(MACHINES)" KUBELET_FIRST_SEED="$(FIRST_SEED)" \
		$(BIN)/pytest -s --timeout 0 tests/integration/test_kubelet.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

soak: $(INSTALLED)
	$(BIN)/python -m benchmarks.soak

chaos: $(INSTALLED)
	$(BIN)/python -m benchmarks.chaos
	$(BIN)/python -m benchmarks.chaos_writes

pins:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		--output-file constraints.txt pyproject.toml

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11 or later")'
	@echo "Installing into .venv" >&2
	@if command -v uv >/dev/null; then \
		uv venv --quiet --allow-existing --python $(PYTHON) .venv && \
		uv pip install --quiet --compile-bytecode --python .venv -c constraints.txt -e '.[dev]'; \
	else \
		$(PYTHON) -m venv .venv && $(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'; \
	fi
	@touch $@
