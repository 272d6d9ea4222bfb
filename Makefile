# Build products and tools live outside the clone, so that every checkout shares them.
export CAPRA_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/capra
export CARGO_TARGET_DIR ?= $(CAPRA_CACHE)/target

# Nothing that make runs may reach a real account.
export AWS_EC2_METADATA_DISABLED := true
export AWS_ACCESS_KEY_ID := sandbox
export AWS_SECRET_ACCESS_KEY := sandbox
export AWS_CONFIG_FILE := /dev/null
export AWS_SHARED_CREDENTIALS_FILE := /dev/null
unexport AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN

TOOLS := $(CAPRA_CACHE)/tools
PYTHON := $(TOOLS)/python/bin/python
# It runs on the Python of a machine's image.
AGENT := ../plan/src/bootstrap/agent/agent.py
# The whole workspace, since another selection with the AWS SDK in it changes features and rebuilds that.
WORKSPACE := --workspace --locked
WITHOUT_SDK := $(WORKSPACE) --exclude capra --exclude capra-aws
# Builds one program of the simulation, which does not need the SDK, and runs it.
simulate = cargo build --release $(WORKSPACE) --bin $(1) && "$(CARGO_TARGET_DIR)/release/$(1)"

.PHONY: build check demo sandbox test contract clippy lint soak bench sabotage manifests manual dist tools test-nodes timeline node-tools root
# The tests need the machine to themselves.
.NOTPARALLEL:

build:
	cargo build $(WORKSPACE)

# The fast loop: it needs neither the AWS SDK nor the sandbox. The 300 seeds are left to `make test`.
check:
	cargo fmt --all --check
	cargo clippy $(WITHOUT_SDK) --all-targets -- -D warnings
	cargo test $(WITHOUT_SDK) -- --skip 150_seeds

demo: tools build
	cd e2e && "$(PYTHON)" -m sandbox.demo

sandbox: tools build
	cd e2e && exec "$(PYTHON)" -m sandbox.serve

# The 300 seeds take the processor time that the end-to-end tests leave while they wait.
test: tools build contract
	cargo test $(WORKSPACE) -- --skip 150_seeds
	nice -n 19 cargo test $(WORKSPACE) -- 150_seeds & PYTHON="$(PYTHON)" e2e/run; e2e=$$?; wait $$! && exit $$e2e

# With INSTALLATIONS=N it makes that many in a row instead, and fails on a stall.
test-nodes: node-tools build
	cd e2e && "$(PYTHON)" -m sandbox.nodes.isolation "$(PYTHON)" -u -m pytest -p no:cacheprovider --capture=no \
		--durations=5 $(if $(INSTALLATIONS),node_tests/in_a_row.py --installations=$(INSTALLATIONS),node_tests)

timeline: node-tools build
	cd e2e && "$(PYTHON)" -m sandbox.nodes.isolation "$(PYTHON)" -m node_tests.timeline

contract: tools
	cd e2e && "$(PYTHON)" -m sandbox.contract cargo test $(WORKSPACE) --test moto_contract -- --ignored

clippy:
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings

lint: tools clippy
	cargo fmt --all --check
	cd e2e && "$(PYTHON)" -m ruff check
	cd e2e && "$(PYTHON)" -m ruff format --check
	cd e2e && "$(PYTHON)" -m mypy
	cd e2e && "$(PYTHON)" -m ruff check --config pyproject.toml --target-version py37 $(AGENT)
	cd e2e && "$(PYTHON)" -m ruff format --check --config pyproject.toml --target-version py37 $(AGENT)
	cd e2e && "$(PYTHON)" -m mypy $(AGENT)
	cd server/web && export NODE_PATH="$(TOOLS)/web/node_modules" PATH="$(TOOLS)/node/bin:$(TOOLS)/web/node_modules/.bin:$$PATH" && \
		prettier --check . && eslint static && tsc
	"$(TOOLS)/conda/bin/shellcheck" --shell=bash --exclude=SC2012 e2e/install e2e/install-nodes e2e/install-web e2e/run .ci/run sim/sabotage scripts/dist $(shell git ls-files '*.sh')
	PATH="$(TOOLS)/conda/bin:$$PATH" actionlint .github/workflows/*.yaml templates/pipelines/github-actions.yaml
	"$(TOOLS)/python/bin/cfn-lint" $(addprefix templates/pipelines/,codepipeline.yaml github-roles.yaml target-account.yaml)

soak:
	$(call simulate,soak) $(if $(SEED),--seed $(SEED),--minutes 15)

bench:
	$(call simulate,bench)

sabotage:
	sim/sabotage

manifests: build
	"$(CARGO_TARGET_DIR)/debug/capra" components > manifests/infrastructure-components.yaml

manual: tools build
	cd e2e && "$(PYTHON)" -m manual

dist:
	cargo build --release $(WORKSPACE) --bin capra
	rm -rf dist
	scripts/dist "$(CARGO_TARGET_DIR)/release/capra" dist $(IMAGE)

tools:
	e2e/install
	e2e/install-web

node-tools: root tools
	e2e/install-nodes

root:
	@[ "$$(id -u)" = 0 ] || { echo 'Real nodes need root, for their namespaces and cgroups. `make test` and `make demo` do not.' >&2; exit 1; }
