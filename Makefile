PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Tests and benchmarks call the hub's client directly, which overflows on the decades that some mirrors set.
export HF_HUB_ETAG_TIMEOUT := 300

PROTOS := $(shell find proto -name '*.proto')
protoc = $(BIN)/python -m grpc_tools.protoc -Iproto --python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) $(PROTOS) && \
	$(BIN)/python -m grpc_tools.protoc -Iproto --include_source_info -o$(1)/whyserve/v1/descriptors.binpb $(sort $(filter proto/whyserve/v1/%,$(PROTOS)))

.PHONY: install demo tools peers test lint bench proto constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt --editable ".[server,dev]"
	touch $@

demo: install
	$(BIN)/whyserve demo

tools: chart-tools peers
	scripts/install-tools redis-server grpcurl strace initdb=postgresql chromium swipl=swi-prolog buf weed=seaweedfs

# KServe and Triton's client, for tests. KServe needs an older Python and protobuf, so they get an environment apart.
peers: .peers/.installed

.peers/.installed: tests/peers/requirements.txt
	scripts/make-peers .peers $< && touch $@ || echo "Could not install the peers; what needs them cannot run." >&2

# BLAS's threads spin while they wait, and would take the other process's core.
test: install tools
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: install
	scripts/install-tools buf
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	buf lint
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(call protoc,$$fresh) && \
	for part in v1 internal; do \
		diff -r -x __init__.py -x __pycache__ $$fresh/whyserve/$$part services/whyserve/$$part \
		|| { echo "The stubs are stale; run: make proto"; exit 1; }; \
	done

# `make bench ONLY="trees lime"` runs some of the suites.
bench: install peers
	scripts/install-tools redis-server swipl=swi-prolog
	$(BIN)/python -m loadtests.bench $(ONLY)

include $(wildcard make/*.mk)

proto: install
	$(call protoc,services)

# Pins what is in .venv. Upgrade packages there first.
constraints:
	$(BIN)/pip list --format=freeze --exclude whyserve --exclude pip > constraints.txt
