# Each target installs what it needs in $(VENV), with the Python version in .python-version.
VENV = .venv
BIN = $(VENV)/bin
PYTHON = python$(file < .python-version)
INSTALL = $(BIN)/python -m pip install --constraint $(VENV)/constraints.txt
COMPILE = $(BIN)/python -m uv pip compile --quiet --upgrade --no-header --no-annotate

.PHONY: serve test clients lint graphs oracles benchmark gpu-report image constraints
.DELETE_ON_ERROR:

serve: $(VENV)/installed
	$(BIN)/melserve serve $(ARGS)

# An environment of another Python version lacks this file, and is replaced.
$(BIN)/$(PYTHON) $(VENV)-clients/bin/$(PYTHON):
	@recipes/create_venv.sh $(@:/bin/$(PYTHON)=)

$(VENV)/constraints.txt: constraints.txt recipes/torch_source.py | $(BIN)/$(PYTHON)
	$(BIN)/python recipes/torch_source.py > $@

$(VENV)/installed: pyproject.toml $(VENV)/constraints.txt
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml $(VENV)/constraints.txt
	$(INSTALL) --quiet --editable '.[all]' --group dev
	touch $@ $(VENV)/installed

$(VENV)/installed-bench: $(VENV)/installed-dev
	$(INSTALL) --quiet --group bench
	touch $@

$(VENV)-clients/installed: pyproject.toml tests/clients/constraints.txt | $(VENV)-clients/bin/$(PYTHON)
	$(VENV)-clients/bin/python -m pip install --quiet --constraint tests/clients/constraints.txt --group clients
	touch $@

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Pipecat and LiveKit run in their own environment, and call a server that runs in ours. They emit
# warnings about their own code, so warnings are not errors there.
clients: $(VENV)/installed $(VENV)-clients/installed
	SERVER_PYTHON=$(BIN)/python $(VENV)-clients/bin/pytest -W default --confcutdir tests/clients tests/clients $(ARGS)

# mypy needs the source directories under the names that they are installed by.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/melserve
	ln -sf ../../../models ../../../service ../../../melserve/__init__.py build/typing/melserve/
	$(BIN)/mypy

# The bundled voices' ONNX graphs, after a change to a network or to the exporter.
graphs: $(VENV)/installed
	$(BIN)/python -m recipes.make_graphs

oracles: $(VENV)/installed-dev
	$(BIN)/python -m oracles $(ARGS)

benchmark: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

# On a machine without a GPU, ARGS="--device cpu" runs the same code on the CPU.
gpu-report: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.gpu $(ARGS)

image:
	docker build --tag melserve $(ARGS) .

# Pins the latest release of every library. Each build of torch selects its own CUDA libraries and
# Triton, so those are omitted. This target does not depend on the pins that it replaces.
constraints: | $(BIN)/$(PYTHON)
	$(BIN)/python -m pip install --quiet uv
	$(COMPILE) pyproject.toml --all-extras --group dev --group bench > $(VENV)/resolved.txt
	grep -vE '^(cuda-|nvidia-|triton=)' $(VENV)/resolved.txt > constraints.txt
	$(COMPILE) --group clients --output-file tests/clients/constraints.txt
