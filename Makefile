# Every target first installs what it needs into .venv, at the versions in requirements.lock,
# with uv if that is on the PATH and otherwise with pip.
# In the active conda environment "miml" (see environment.yml), that environment is used instead.
PYTHON ?= python3
PROFILE ?= quick
UV := $(shell command -v uv)
VENV := $(if $(UV),uv venv --quiet --seed --allow-existing --python "$$(command -v $(PYTHON))",$(PYTHON) -m venv)
PIP := $(if $(UV),uv pip install --python .venv/bin/python,.venv/bin/python -m pip install)

ifeq ($(notdir $(CONDA_PREFIX)),miml)
BIN := $(CONDA_PREFIX)/bin
else
BIN := .venv/bin
INSTALLED := .venv/installed
endif

.PHONY: reproduce test lint pytest lab install

reproduce: $(INSTALLED)
	@"$(BIN)/miml" reproduce --profile $(PROFILE)

test: $(INSTALLED)
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

pytest: $(INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1 "$(BIN)/pytest" --nbval --nbval-current-env --numprocesses 2 --dist loadfile --no-loadscope-reorder

lab: $(INSTALLED)
	"$(BIN)/jupyter" lab notebooks/00_overview.ipynb --ServerApp.root_dir=.

install: $(INSTALLED)

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "miml needs Python 3.11 or newer; try: make PYTHON=python3.12")'
	@echo "Installing into .venv; this takes a minute or two."
	$(VENV) .venv
	$(PIP) --quiet --requirement requirements.lock
	$(PIP) --quiet --no-deps --editable .
	@touch $@
