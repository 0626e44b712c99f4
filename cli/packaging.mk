# Installing, packaging, and the tests of both. Included by the top-level Makefile, which provides `build`.

PREFIX ?= /usr/local
DESTDIR ?=
MAINTAINER ?= hermes-shim <hermes-shim@example.invalid>
MACHINES ?= x86_64 aarch64
DIST_PROFILE ?= release

TARGET_DIR = $(or $(CARGO_TARGET_DIR),target)
BUILT = $(TARGET_DIR)/release/hermes-shim
# For a program of another machine's, `make dist` sets these: a build that runs here, and the library.
RUNNABLE = $(BUILT)
LIBRARY =
RELEASE = ffdf0da
RELEASED = $(TARGET_DIR)/released/$(RELEASE)
ROOT = $(DESTDIR)$(PREFIX)
BASH_COMPLETION = share/bash-completion/completions/hermes-shim
FISH_COMPLETION = share/fish/vendor_completions.d/hermes-shim.fish
ZSH_COMPLETION ?= share/zsh/site-functions/_hermes-shim

.PHONY: built install uninstall dist test-dist test-upgrade

# Under sudo, root has no toolchain or would leave its own files in target/.
built:
	@if [ -z "$$SUDO_USER" ] && cargo --version >/dev/null 2>&1; then $(MAKE) build; fi
	@test -x "$(BUILT)" || { echo "$(BUILT) is missing: run 'make build' first" >&2; exit 1; }

# All is made in a scratch folder first. Each file then takes its place by a rename, so a running
# session never finds the program or the library missing or half-written.
install: built
	@set -e; umask 022; \
	scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(if $(LIBRARY),cp "$(LIBRARY)","$(BUILT)" lib-path --copy-to) "$$scratch/library"; \
	for shell in bash zsh fish; do "$(RUNNABLE)" completions $$shell >"$$scratch/$$shell"; done; \
	"$(RUNNABLE)" manual "$$scratch/man"; \
	put() { \
		mkdir -p "$(ROOT)/$${3%/*}"; \
		install -m "$$1" "$$2" "$(ROOT)/$$3.new"; \
		mv -f "$(ROOT)/$$3.new" "$(ROOT)/$$3"; \
	}; \
	put 755 "$(BUILT)" bin/hermes-shim; \
	put 644 "$$scratch/library" lib/hermes-shim/libhermes_shim.so; \
	holder="$(ROOT)/lib/hermes-shim/hermes-shim"; \
	ln -sfr "$(ROOT)/bin/hermes-shim" "$$holder.new"; \
	mv -f "$$holder.new" "$$holder"; \
	put 644 "$$scratch/bash" $(BASH_COMPLETION); \
	put 644 "$$scratch/zsh" $(ZSH_COMPLETION); \
	put 644 "$$scratch/fish" $(FISH_COMPLETION); \
	for page in "$$scratch"/man/*.1; do put 644 "$$page" "share/man/man1/$${page##*/}"; done; \
	put 644 LICENSE share/doc/hermes-shim/copyright; \
	put 644 CHANGELOG.md share/doc/hermes-shim/CHANGELOG.md; \
	echo "Installed $(ROOT)/bin/hermes-shim"

uninstall:
	rm -f "$(ROOT)/bin/hermes-shim" \
		"$(ROOT)/lib/hermes-shim/hermes-shim" "$(ROOT)/lib/hermes-shim/libhermes_shim.so" \
		"$(ROOT)/$(BASH_COMPLETION)" "$(ROOT)/$(ZSH_COMPLETION)" "$(ROOT)/$(FISH_COMPLETION)" \
		"$(ROOT)/share/man/man1/hermes-shim.1" "$(ROOT)"/share/man/man1/hermes-shim-*.1 \
		"$(ROOT)/share/doc/hermes-shim/CHANGELOG.md" \
		"$(ROOT)/share/doc/hermes-shim/copyright" "$(ROOT)/share/doc/hermes-shim/copyright.crates"
	@rmdir "$(ROOT)/lib/hermes-shim" "$(ROOT)/share/doc/hermes-shim" 2>/dev/null || true

# DIST_CC names this machine's C compiler, whose glibc is the oldest that the result runs on.
dist:
	@TARGET_DIR="$(TARGET_DIR)" MAINTAINER="$(MAINTAINER)" MACHINES="$(MACHINES)" DIST_PROFILE="$(DIST_PROFILE)" \
		cli/packaging/dist

# Tests what `make dist` left.
test-dist:
	DIST="$(TARGET_DIR)/dist" python3 -B tests/dist/test_install.py -v

# Upgrades a build of the last release, while its sessions run, to what `make dist` left.
test-upgrade: $(RELEASED)/target/debug/hermes-shim
	DIST="$(TARGET_DIR)/dist" RELEASED="$(RELEASED)" python3 -B tests/dist/test_upgrade.py -v

$(RELEASED)/target/debug/hermes-shim:
	mkdir -p "$(RELEASED)"
	git archive $(RELEASE) | tar -x -C "$(RELEASED)"
	cd "$(RELEASED)" && cargo build --locked --target-dir target
