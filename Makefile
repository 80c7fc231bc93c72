PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
# uv looks for other Pythons on PATH, where pyenv puts only the selected one. It downloads one if it must.
ANY_PYTHON := PATH="$$PATH:$$(printf '%s:' $$HOME/.pyenv/versions/*/bin)"
NUMBERS := tests $(addprefix --ignore=tests/,browser deep project)

.PHONY: lab test lint bundle bench browser

lab: .venv/app
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab $$([ "$$(id -u)" = 0 ] && echo --allow-root) notebooks/tour.ipynb

# The numbers are tested three times, since each Python gets other versions of the model libraries.
test: lint browser .venv-new/ready .venv-old/ready
	.venv-new/bin/pytest -q -n 2 --dist worksteal $(NUMBERS) --ignore=tests/runtime/test_limits.py
	.venv-old/bin/pytest -q -n 2 --dist worksteal $(NUMBERS)
	$(BIN)/pytest -q -n 2 --dist worksteal --ignore=tests/browser
	$(BIN)/pytest -q tests/browser

lint: .venv/test js/node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd js && npm run check && npm run build -- node_modules/.fresh
	diff -r -q js/node_modules/.fresh xai_widgets/static || (echo "Run 'make bundle' and commit it." && false)

bundle: js/node_modules
	cd js && npm run build

bench: browser .venv-new/ready
	$(UV) pip install -q --compile-bytecode --python .venv-new -e ".[app]" --group benchmarks
	$(if $(filter-out networks,$(or $(PARTS),all)),.venv-new/bin/python -m benchmarks $(filter-out networks,$(PARTS)))
	$(if $(filter networks,$(or $(PARTS),networks)),$(UV) pip install -q --no-deps --python .venv zennit \
	  && $(BIN)/python -m benchmarks networks)

browser: .venv/test
	command -v chromium \
	  || ([ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium && command -v chromium) \
	  || $(BIN)/playwright install --with-deps chromium

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/app: pyproject.toml | $(UV)
	$(UV) pip install -q --compile-bytecode --python .venv -e ".[app]"
	touch $@

# PyPI's build of torch for Linux brings gigabytes of CUDA, so the CPU build is sought first.
.venv/torch: | $(UV)
	$(BIN)/pip install -q "torch==2.13.0+cpu" 2>/dev/null \
	  || $(BIN)/pip install -q --retries 0 --index-url https://download.pytorch.org/whl/cpu torch \
	  || $(BIN)/pip install -q torch
	touch $@

.venv/test: .venv/app .venv/torch
	$(UV) pip install -q --compile-bytecode --python .venv -e ".[course,polars]" --group test
	touch $@

.venv-new/ready: pyproject.toml | $(UV)
	$(ANY_PYTHON) $(UV) venv -q --clear --python ">=3.12" .venv-new
	$(UV) pip install -q --compile-bytecode --python .venv-new -e ".[images,polars]" --group numbers
	touch $@

.venv-old/ready: pyproject.toml | $(UV)
	$(ANY_PYTHON) $(UV) venv -q --clear --python 3.11 .venv-old
	$(UV) pip install -q --compile-bytecode --python .venv-old -e ".[images,polars]" --group numbers "pandas<3"
	touch $@

js/node_modules: js/package-lock.json
	cd js && npm ci --silent
	touch $@
