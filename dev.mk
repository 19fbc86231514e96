# make setup        build .venv from requirements.lock
# make test         lint, types and tests; the kernels' tests once more with bounds checks
# make test-torch   the tests that need PyTorch, whose CPU build it installs
# make test-llama   those that need llama.cpp too; micromamba installs it if it is not on PATH
# make walk         a longer random walk of changes and rebuilds: [STEPS=200] [SEED=1]
# make bench        benchmarks: [BENCH='--corpus DIR --only train']
# make lock         write requirements.lock again, with uv
# make generated    write the schema, docs/settings.md and the template's hashes again

PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
INSTALL := $(BIN)/python -m pip install --quiet --upgrade

# But for the slow ones that give the kernels no other kind of input.
KERNEL_TESTS := tests/split tests/count/test_count.py tests/train tests/encode tests/chunks/test_chunks.py \
	tests/clean/test_quality_kernels.py tests/clean/test_repeated_lines.py \
	-k 'not (shipped or on_the_speeches or as_well_as or adapting or two_workers)'

unexport PYTHONDONTWRITEBYTECODE  # the tests start hundreds of processes

.PHONY: test test-torch test-llama walk bench lock generated

setup: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "error: tokmill needs Python 3.11 or newer; try make PYTHON=python3.11")'
	@echo "Building .venv from requirements.lock, which takes a minute or two"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --no-deps --requirement requirements.lock
	@$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m pytest -q -n auto --dist worksteal --doctest-modules src tests
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -q -n auto --dist worksteal $(KERNEL_TESTS)

# PyTorch goes beside .venv, so that the other tests show that tokmill runs without it.
# On Linux, its plain version brings several GB of CUDA. Some mirrors have the CPU build; for
# everyone else, uv knows where PyTorch's makers keep it.
.venv-torch/installed: dev.mk
	$(INSTALL) --target .venv-torch $(TORCH)$(if $(filter Linux,$(shell uname)),+cpu) 2>/dev/null || { \
		$(INSTALL) --target .venv-torch/uv uv && .venv-torch/uv/bin/uv pip install --quiet \
		--python $(BIN)/python --target .venv-torch --torch-backend cpu $(TORCH); }
	$(INSTALL) --target .venv-torch --no-deps megatron-core==0.16.1 trl==1.20.0 accelerate==1.16.0
	$(INSTALL) --target .venv-torch/filters datatrove==0.10.1 spacy regex
	@touch $@

test-torch: setup .venv-torch/installed
	OMP_NUM_THREADS=1 PYTHONPATH=$(CURDIR)/.venv-torch $(BIN)/python -m pytest -q -n auto --dist worksteal -m torch --disable-warnings

LLAMA := $(if $(shell command -v llama-tokenize),,.venv-llama/installed)

.venv-llama/installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-llama --channel conda-forge 'llama.cpp=9222=cpu*'
	@touch $@

test-llama: setup .venv-torch/installed $(LLAMA)
	PATH="$$PATH:$(CURDIR)/.venv-llama/bin" PYTHONPATH=$(CURDIR)/.venv-torch $(BIN)/python -m pytest -q -n auto -m llama --disable-warnings

walk: setup
	WALK_STEPS=$(or $(STEPS),200) WALK_SEED=$(or $(SEED),1) $(BIN)/python -m pytest -q tests/pipeline/test_walk.py

bench: setup
	$(BIN)/python -m benchmarks $(BENCH)

lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra test --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml

generated: setup
	$(BIN)/tokmill schema > params.schema.json
	$(BIN)/python docs/make_settings.py > docs/settings.md
	$(BIN)/python -m tokmill.commands.upgrade
