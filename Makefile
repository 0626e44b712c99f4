SCRIPTS = .ci/run .ci/audit cli/packaging/dist cli/packaging/old-cc tests/demo tests/agents/run tests/fuzz/run \
	tests/fixtures/as_user.sh tests/fixtures/network.sh tests/vm/system tests/vm/init tests/vm/run cli/packaging/cargo-for \
	$(wildcard cli/packaging/npm/*.sh)
AGENTS ?= $(TARGET_DIR)/agents

.PHONY: build demo test lint audit bench stress test-agents test-vm

build:
	cargo build --release --locked

# The same build as the tests', so that neither compiles it again.
demo:
	cargo build --workspace --locked
	@tests/demo "$(TARGET_DIR)/debug/hermes-shim"

test:
	cargo test --workspace --locked

lint:
	cargo fmt --all --check
	cargo clippy --workspace --locked --all-targets -- -D warnings
	cargo clippy --locked --package hermes-shim --test stress -- -D warnings
	cargo check --workspace --locked
	tests/fuzz/run --check
	shellcheck $(SCRIPTS)
	shellcheck --shell=bash $(wildcard cli/src/integrations/shells/*.bash)

# Licences, sources, and duplicate and unused crates.
audit:
	@for tool in cargo-deny cargo-machete; do command -v $$tool >/dev/null || \
		{ echo "make audit needs $$tool: cargo install --locked $$tool" >&2; exit 1; }; done
	cargo-deny --locked check --hide-inclusion-graph licenses bans sources
	cargo-machete cli rules shim

# PARTS picks some of: execs defaults build files store external start batch memory masking others. CORPUS is a file for `check --batch`.
bench:
	CORPUS="$(abspath $(CORPUS))" cargo bench --locked --package hermes-shim --bench speed -- $(PARTS)

# In the tests' build, where the invariants' assertions are on.
stress:
	cargo test --workspace --locked --test stress -- --test-threads 1

test-agents: build
	tests/agents/run "$(BUILT)" "$(AGENTS)"

# Boots Debian's kernel under QEMU, for each of MACHINES.
test-vm:
	for machine in $(MACHINES); do TARGET_DIR="$(TARGET_DIR)" tests/vm/run $$machine || exit; done

include cli/packaging.mk
