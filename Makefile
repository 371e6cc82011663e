# Each target sets up what it needs in .venv. With uv on the PATH, an old system Python is no obstacle.
VENV := .venv
BIN := $(VENV)/bin
PLACO := .venv-placo
MJLAB := .venv-mjlab
LEROBOT := .venv-lerobot
UV := $(shell command -v uv)
CONDA := $(or $(shell command -v micromamba || command -v mamba || command -v conda),$(MAMBA_EXE),$(CONDA_EXE))
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$p -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$p && break; done)
INSTALL = $(if $(UV),$(UV) pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install) --quiet -c constraints.txt

.PHONY: demo test lint coverage bench act shift-policy grasp tracker mjlab constraints lerobot rerun mediapipe iwer

demo: $(VENV)/.base
	$(BIN)/kinecho demo $(ARGS)

# The tests start kinecho hundreds of times. Where Python may not keep bytecode, each start would compile it anew.
test: $(VENV)/.dev
	@$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

coverage: $(VENV)/.dev
	$(BIN)/coverage run -m pytest -q $(addprefix tests/control/test_,guard.py modes.py robot_faults.py)
	$(BIN)/coverage report

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev $(PLACO)/.done $(LEROBOT)/.done mediapipe
	$(PLACO)/bin/python benchmarks/arms.py
	for script in $(filter-out benchmarks/arms.py,$(wildcard benchmarks/[a-z]*.py)); do $(BIN)/python $$script || exit; done

act: $(VENV)/.dev $(LEROBOT)/.done
	$(BIN)/python benchmarks/_act.py $(ARGS)

shift-policy: $(VENV)/.dev $(LEROBOT)/.done
	$(BIN)/python benchmarks/_shift_policy.py $(ARGS)

grasp: $(VENV)/.dev $(LEROBOT)/.done
	$(BIN)/python benchmarks/_grasp.py $(ARGS)

tracker: $(VENV)/.dev $(LEROBOT)/.done
	$(BIN)/python benchmarks/_tracker.py $(ARGS)

mjlab: $(VENV)/.dev $(MJLAB)/.done
	$(BIN)/python benchmarks/_mjlab.py $(MJLAB)/bin/python $(ARGS)

lerobot: $(LEROBOT)/.done

rerun: $(VENV)/.rerun

mediapipe: .venv-mediapipe/ready

iwer: $(VENV)/iwer/package/build/iwer.js

constraints: $(VENV)/.dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --upgrade \
		--no-annotate --no-header pyproject.toml -o constraints.txt

$(BIN)/python:
ifneq ($(UV),)
	$(UV) venv --quiet --seed --python '$(or $(PYTHON),>=3.11)' $(VENV)
else ifneq ($(PYTHON),)
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }
else
	$(error kinecho needs Python 3.11 or later. Install it, or install uv (pip install uv), which will fetch one)
endif

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing kinecho in $(VENV), which takes a minute or two."
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing kinecho and its test tools in $(VENV), which takes a minute or two."
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.base

$(VENV)/.rerun: $(VENV)/.dev
	$(INSTALL) -e '.[rerun]'
	@touch $@

# LeRobot needs Python 3.12 and older libraries. conda-forge's torch is for the CPU: pip's would bring gigabytes of CUDA.
$(LEROBOT)/bin/python:
ifneq ($(CONDA),)
	@echo "Building LeRobot's environment in $(LEROBOT), which takes a few minutes and 3 GB."
	'$(CONDA)' create --yes --quiet --prefix '$(abspath $(LEROBOT))' --override-channels --channel conda-forge \
		python=3.12 pip 'pytorch=2.13=cpu*' 'torchvision=0.28=cpu*' >/dev/null
else
	$(error LeRobot's environment needs micromamba, mamba or conda on the PATH. Install one, such as Miniforge, and run this again)
endif

$(LEROBOT)/.done: pyproject.toml $(wildcard plugins/*/pyproject.toml) | $(LEROBOT)/bin/python
	$(LEROBOT)/bin/python -m pip install --quiet 'lerobot[dataset,accelerate-dep,feetech]==0.7.1' torch==2.13.0 torchvision==0.28.0 \
		onnx onnxscript -e '.[datasets,policies,hardware,learn]' $(addprefix -e ,$(wildcard plugins/lerobot_*))
	@touch $@

# mjlab needs an older MuJoCo. It and rsl-rl-lib go in without their requirements, since torchvision would replace this torch.
$(MJLAB)/.done: | $(BIN)/python
	$(BIN)/python -m venv $(MJLAB)
	$(MJLAB)/bin/python -m pip install --quiet torch==2.13.0 'mujoco~=3.11.0' 'mujoco-warp~=3.11.0' 'mjviser<0.0.17' warp-lang \
		prettytable tqdm tyro torchrunx trimesh scipy viser mediapy imageio-ffmpeg tensordict tensorboard onnxscript wandb GitPython
	$(MJLAB)/bin/python -m pip install --quiet --no-deps mjlab==1.6.1 rsl-rl-lib==5.4.2
	@touch $@

# placo needs an older numpy than constraints.txt has.
$(PLACO)/.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv $(PLACO)
	$(PLACO)/bin/python -m pip install --quiet -e . placo==0.10.2
	@touch $@

.venv-mediapipe/ready: src/kinecho/devices/inputs/webcam/environment.py | $(VENV)/.dev
	$(BIN)/kinecho setup mediapipe --at $(@D)

# Meta's emulator of a headset, for the tests. It needs npm.
$(VENV)/iwer/package/build/iwer.js: | $(BIN)/python
	mkdir -p $(VENV)/iwer
	cd $(VENV)/iwer && tar xzf "$$(npm pack --silent iwer@2.5.0)"
