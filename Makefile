# Needs only Python 3.11 or later. For example: make test PYTHON=python3.12 EXTRAS=cuda13 ARGS=--gpu
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?=
ARGS ?=
GPU_PYTHON ?= 3.12
STEPS ?=
RESULTS ?= gpu-results

comma := ,
EXTRA_STAMPS := $(addprefix $(VENV)/.has-,$(subst $(comma), ,$(EXTRAS)))

.PHONY: demo test lint bench gpu-wheels gpu-check

demo: $(VENV)/.installed $(EXTRA_STAMPS)
	$(VENV)/bin/gpuctx analyze examples/titanic.csv --decision survived --weights people --html report.html

test: $(VENV)/.has-test $(EXTRA_STAMPS)
	$(VENV)/bin/python -m pytest -n auto --maxprocesses 8 -q $(ARGS)

lint: $(VENV)/.has-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

bench: $(VENV)/.has-bench $(EXTRA_STAMPS) .venv-skrough/.installed
	$(VENV)/bin/python -m pip install --quiet --no-deps pysubgroup==0.9.0  # it pins NumPy 1
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(VENV)/bin/python -m bench $(ARGS)

# Fetches the small packages that gpu-check may lack, for that machine's version of Python.
gpu-wheels:
	$(PYTHON) -m bench.gpu_check wheels $(GPU_PYTHON)

# All that needs a GPU, in a Python that has CuPy, PyTorch and the large scientific packages.
gpu-check:
	$(PYTHON) -m bench.gpu_check check $(STEPS) --results $(RESULTS) $(ARGS)

# A peer whose requirements conflict with the others'.
.venv-skrough/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet scikit-rough==0.1.3 'scikit-learn<1.6' 'pandas<3'
	touch $@

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: $(VENV)/.installed
	$(VENV)/bin/python -m pip install --quiet --editable '.[$*]'
	touch $@
