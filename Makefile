# CONTRIBUTING.md describes the targets.
PYTHON ?= python3
JOBS ?= 3
BIN := .venv/bin
UV := $(BIN)/uv
LOCK := requirements.lock
INSTALL := $(UV) pip install -q
# Node, npm and the `python` that starts a kernel all come from the environment.
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"
# uv looks for other Pythons on PATH, where pyenv puts only the selected one. It downloads one if it must.
ANY_PYTHON := PATH="$$PATH:$$(printf '%s:' $$HOME/.pyenv/versions/*/bin)"
LAB := jupyter lab $$([ "$$(id -u)" = 0 ] && echo --allow-root) notebooks/tour.ipynb
SIDE_BY_SIDE := --no-print-directory --keep-going --jobs=$(JOBS) $(if $(filter output-sync,$(.FEATURES)),-Otarget)
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST_OPTIONS := -q --durations=5
# The browser's tests take longest and often wait. The others give way to them, and fill those waits.
PYTEST := $(ONE_THREAD) nice -n 4 pytest $(PYTEST_OPTIONS)

# Bytecode is written on first import, which is far cheaper than compiling all that is installed.
unexport PYTHONDONTWRITEBYTECODE

# Only what depends on the version of a model library, or of pandas, runs in a second or third environment.
LIBRARY_TESTS := $(addprefix tests/models/test_,inputs.py meaning.py offset.py sklearn_internals.py zoo.py) \
  tests/trees/test_peers.py $(addprefix tests/methods/,importance shap/test_given.py)
PANDAS_TESTS := $(addprefix tests/,data/test_tables.py export/test_export.py models/test_inputs.py models/test_zoo.py) \
  $(addprefix tests/explainers/test_,selection.py table.py) $(addprefix tests/methods/,effects lime rules)
# Kept off the path: tests/support/pretrained.py says why.
APART := lxt==2.1 timm==1.0.32 torchvision==0.28.0
TORCH_PARTS := networks transformers
QUICK_TESTS := xai_widgets tests/methods/lime tests/explainers/test_selection.py tests/explainers/test_text.py \
  tests/project/test_cli.py

.PHONY: lab watch bundle docs lock bench browser test check lint lint-python lint-js types \
  test-browser test-numbers test-project test-new test-old test-quick

lab: .venv/app
	$(IN_VENV) $(LAB)

watch: js/node_modules
	(cd js && $(IN_VENV) exec node build.mjs --watch) & trap "kill $$! 2>/dev/null" EXIT; \
	  XAI_WIDGETS_WATCH=1 $(IN_VENV) $(LAB)

bundle: js/node_modules
	rm -rf xai_widgets/static
	cd js && $(IN_VENV) npm run --silent build

docs: .venv/test
	rm -rf build/site
	$(BIN)/sphinx-build -q --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir build/doctrees . build/site
	cp build/site/README.html build/site/index.html

lock: .venv/without-torch.txt
	$(UV) pip compile -q pyproject.toml --all-extras --group test --group docs --excludes $< --upgrade \
	  --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" -o $(LOCK)

bench: browser .venv-new/ready
	$(INSTALL) --compile-bytecode --python .venv-new -e ".[app]" --group benchmarks
	$(INSTALL) --no-deps --python .venv-new dice-ml # it asks for the GPU build of XGBoost, which replaces ours
	$(if $(filter-out $(TORCH_PARTS),$(or $(PARTS),all)),\
	  .venv-new/bin/python -m benchmarks $(filter-out $(TORCH_PARTS),$(PARTS)))
	$(if $(filter $(TORCH_PARTS),$(or $(PARTS),$(TORCH_PARTS))),$(INSTALL) --no-deps --python .venv zennit \
	  && $(BIN)/python -m benchmarks $(filter $(TORCH_PARTS),$(or $(PARTS),$(TORCH_PARTS))))

# Checks

# The longest part starts first and the short ones fill in at the end. Python 3.13 compiles the tree kernels
# while the browser's tests compile them for 3.11, and the later parts read those from numba's cache.
test:
	$(MAKE) $(SIDE_BY_SIDE) browser .venv-new/ready .venv-old/ready js/node_modules
	$(MAKE) $(SIDE_BY_SIDE) --old-file=browser \
	  test-browser test-new test-numbers test-project test-old types docs lint-js lint-python

check: js/node_modules
	$(MAKE) $(SIDE_BY_SIDE) types test-quick docs lint-js lint-python

lint: lint-python types lint-js

lint-python: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports

types: .venv/test
	$(BIN)/mypy

lint-js: js/node_modules
	cd js && $(IN_VENV) npm run --silent check
	cd js && $(IN_VENV) npm test --silent --if-present
	rm -rf build/static
	cd js && $(IN_VENV) npm run --silent build -- ../build/static
	diff -r -q build/static xai_widgets/static || (echo "Run 'make bundle' and commit it." && false)

test-quick: .venv/test
	$(IN_VENV) $(PYTEST) $(QUICK_TESTS)

test-browser: browser js/node_modules
	$(IN_VENV) $(ONE_THREAD) pytest $(PYTEST_OPTIONS) tests/browser

test-numbers: .venv/test
	$(IN_VENV) $(PYTEST) --ignore=tests/browser --ignore=tests/project

test-project: .venv/test
	$(IN_VENV) $(PYTEST) tests/project

# The cache's keys are made from bytecode, which changes with Python itself.
test-new: .venv-new/ready
	PATH="$(CURDIR)/.venv-new/bin:$$PATH" $(PYTEST) $(LIBRARY_TESTS) tests/context/test_cache.py

test-old: .venv-old/ready
	PATH="$(CURDIR)/.venv-old/bin:$$PATH" $(PYTEST) $(PANDAS_TESTS) \
	  -k "not test_zoo or categor or pipeline or string"

# Installs

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --constraint $(LOCK) uv

.venv/app: pyproject.toml $(LOCK) | $(UV)
	$(INSTALL) --compile-bytecode --python .venv --constraints $(LOCK) -e ".[app]"
	touch $@

# PyPI's build of torch for Linux brings gigabytes of CUDA. So uv leaves it out, and pip takes the CPU build:
# from a folder of wheels if it is configured with one, and otherwise from PyTorch's own index.
.venv/without-torch.txt: | $(UV)
	echo torch > $@

.venv/test: pyproject.toml $(LOCK) .venv/without-torch.txt
	$(INSTALL) --python .venv --constraints $(LOCK) --excludes .venv/without-torch.txt \
	  -e ".[course,polars]" --group test --group docs
	$(BIN)/pip install -q --no-compile --no-index torch==2.13.0 2>/dev/null \
	  || $(BIN)/pip install -q --no-compile --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
	$(INSTALL) --no-deps --python .venv --target .venv/apart $(APART)
	touch $@

# Not locked, so that it meets each new release of the libraries.
.venv-new/ready: pyproject.toml | $(UV)
	$(ANY_PYTHON) $(UV) venv -q --clear --python ">=3.12" .venv-new
	$(INSTALL) --python .venv-new -e ".[images,polars]" --group numbers
	touch $@

.venv-old/ready: pyproject.toml $(LOCK) | $(UV)
	$(UV) venv -q --clear --python $(BIN)/python .venv-old
	grep -v '^pandas==' $(LOCK) > .venv-old/constraints.txt
	$(INSTALL) --python .venv-old --constraints .venv-old/constraints.txt \
	  -e ".[images,polars]" --group numbers "pandas<3"
	touch $@

js/node_modules: js/package-lock.json | .venv/test
	cd js && $(IN_VENV) npm ci --silent
	touch $@

browser: .venv/test
	command -v chromium-headless-shell \
	  || ([ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium-headless-shell) \
	  || command -v chromium \
	  || $(BIN)/playwright install --with-deps chromium
	command -v firefox-esr || command -v firefox || [ "$$(id -u)" != 0 ] \
	  || (apt-get update -qq && apt-get install -y -qq --no-install-recommends firefox-esr)
