# `make` lists the targets. Everything is installed inside the checkout: .venv for Python, .cache for servers.
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
INSTALLED := .venv/installed

.PHONY: help install lint proto lock

help:
	@grep -hE '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 16

install: $(INSTALLED) ## Install fleetsift and its test tools into .venv

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

$(INSTALLED): pyproject.toml requirements.lock $(wildcard robots/*/*) | $(UV)
	$(UV) pip install --quiet --python .venv --compile-bytecode -r requirements.lock --reinstall-package fleetsift -e .
	@touch $@

lint: install ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Generated code refuses a runtime older than its generator, and robots pin old ones: hence this old generator.
proto: | $(UV) ## Generate client/fleetsift_api from proto/
	$(UV) run --quiet --no-project --isolated --python '>=3.10,<3.13' --with grpcio-tools==1.62.3 --with 'setuptools<81' \
		python -W ignore -m grpc_tools.protoc -I proto --python_out=client --pyi_out=client --grpc_python_out=client \
		proto/fleetsift_api/v1/*.proto

lock: | $(UV) ## Pin the dependencies of pyproject.toml in requirements.lock
	$(UV) pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml \
		-o requirements.lock
