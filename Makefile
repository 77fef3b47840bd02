include scripts/build.mk

# Where to find the optional coroutine runtimes: swoole.so, swow.so and a checkout of revolt/event-loop.
export SWOOLE SWOW REVOLT
# The mysqld of MySQL, to run against it instead of MariaDB.
export MYSQLD
# Your own server, for `make demo`. Taken as typed, so that a password keeps its dollar signs.
override DSN := $(value DSN)
export DSN

TESTS ?= php-tests
# Those for PHP 8.5 and for the thread-safe PHP.
OTHER_PHP_TESTS ?= $(TESTS)
SEED ?= 1
SOAK_SECONDS ?= 60
PROGRAMS ?= 100000
JOBS ?= $(shell nproc)
TOOLS ?= $(HOME)/.cache/rustpool
MAGO_VERSION = 1.29.0
MAGO = $(TOOLS)/mago-$(MAGO_VERSION)/bin/mago
# The last release: a reload may start from it, and its programs must still run.
RELEASE = 41fb7a2
RELEASED = $(TOOLS)/rustpool-$(RELEASE)
# A thread-safe PHP. With -O0 it is built sooner, but is unfit for benchmarks.
THREADED_CFLAGS ?= -O2
export THREADED_PHP = $(TOOLS)/php-threads$(THREADED_CFLAGS)
THREADED = PHP_CONFIG=$(THREADED_PHP)/bin/php-config SWOOLE= SWOW=
THREAD_REQUESTS ?= 100000
READS ?= 100000
SANDBOX = scripts/sandbox.sh $(PHP_CONFIG) $(LIBRARY)

.PHONY: demo test phpt test-mysqli test-matrix test-threads under-apache test-clusters soak hunt valgrind bench threaded-library lint dist deb test-install test-upgrade slow-tools

packages-%: library
	@scripts/install-packages.sh $*

demo: all packages-demo
	@$(SANDBOX) bench/demo.php

test: all packages-test
	$(CARGO) test --locked
	@$(MAKE) --no-print-directory phpt

phpt: library
	@$(SANDBOX) php-tests/run.php $(TESTS)

test-matrix: packages-test packages-root $(TOOLS)/php-8.5/bin/php $(TOOLS)/mysql-8.4/bin/mysqld $(TOOLS)/mysql-5.7/bin/mysqld
	$(MAKE) phpt MYSQLD=$(TOOLS)/mysql-5.7/bin/mysqld TESTS="php-tests/faults/logins.phpt php-tests/driver php-tests/pool/round-trips.phpt \
		php-tests/multiplex/defaults.phpt"
	$(MAKE) phpt MYSQLD=$(TOOLS)/mysql-8.4/bin/mysqld
	$(MAKE) phpt PHP_CONFIG=$(TOOLS)/php-8.5/bin/php-config PROFILE=dev SWOOLE= SWOW= TESTS="$(OTHER_PHP_TESTS)"
	scripts/test-trixie.sh $(TOOLS)/debian-trixie $(TESTS)

test-threads: $(THREADED_PHP)/bin/php-config
	@$(MAKE) --no-print-directory $(THREADED) packages-test phpt under-apache TESTS="$(OTHER_PHP_TESTS)"

# With a thread-safe PHP in PHP_CONFIG.
under-apache: library
	@$(SANDBOX) php-tests/soak/threads.php $(SEED) $(THREAD_REQUESTS)
	@$(SANDBOX) php-tests/soak/threads.php $(SEED) $$(($(THREAD_REQUESTS) / 5)) sharing
	@$(SANDBOX) php-tests/install.php source

test-clusters: packages-clusters $(TOOLS)/mysql-8.4/bin/mysqld
	@MYSQLD= $(SANDBOX) php-tests/clusters/replicas.php $(SEED) $(READS)
	@MYSQLD=$(TOOLS)/mysql-8.4/bin/mysqld $(SANDBOX) php-tests/clusters/replicas.php $(SEED) $(READS)
	@MYSQLD= $(SANDBOX) php-tests/clusters/galera.php
	@MYSQLD=$(TOOLS)/mysql-8.4/bin/mysqld $(SANDBOX) php-tests/clusters/router.php

test-mysqli: packages-mysqli
	@$(SANDBOX) php-tests/php-src.php $(ONLY)

soak: packages-test
	@$(SANDBOX) php-tests/soak/run.php $(SEED) $(SOAK_SECONDS)
	@$(SANDBOX) php-tests/soak/run.php $(SEED) $(SOAK_SECONDS) sharing
	@$(SANDBOX) php-tests/soak/run.php $(SEED) $(SOAK_SECONDS) cleaned-tls

hunt: packages-test
	@$(SANDBOX) php-tests/hunt.php $(SEED) $(PROGRAMS) $(JOBS) $(KINDS)

valgrind: packages-test packages-valgrind
	@$(SANDBOX) php-tests/run.php --valgrind $(TESTS)

bench: packages-bench $(if $(filter threads,$(or $(ONLY),threads)),threaded-library)
	@THREADED_LIBRARY=$(abspath $(TARGET_DIR))/threads/$(PROFILE:dev=debug)/librustpool.so $(SANDBOX) bench/run.php $(ONLY)

threaded-library: $(THREADED_PHP)/bin/php-config
	@$(MAKE) --no-print-directory $(THREADED) TARGET_DIR=$(TARGET_DIR)/threads library

lint: packages-lint $(MAGO)
	cargo fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	phpcs
	shellcheck .ci/run scripts/*.sh php-tests/clusters/wsrep_sst_copy
	$(MAGO) analyze

dist: all
	@scripts/dist.sh $(PHP_CONFIG)

deb: all packages-deb
	@scripts/deb.sh $(PHP_CONFIG)

test-install: dist deb packages-test packages-root
	@$(SANDBOX) php-tests/install.php

test-upgrade: $(RELEASED)/modules/rustpool.so packages-test
	@$(SANDBOX) php-tests/upgrade.php $(RELEASED)

# It shares the compiled dependencies, and leaves nothing that cargo could take for a build of this source.
$(RELEASED)/modules/rustpool.so:
	git cat-file -e $(RELEASE) || git fetch --unshallow
	mkdir -p $(@D) && git archive $(RELEASE) | tar -x -C $(@D)/..
	$(MAKE) -C $(@D)/.. PROFILE=dev TARGET_DIR=$(abspath $(TARGET_DIR))
	$(CARGO) clean -p rustpool

slow-tools: $(MAGO) $(THREADED_PHP)/bin/php-config

$(THREADED_PHP)/bin/php-config:
	@scripts/install-packages.sh build $(PHP_CONFIG)
	@scripts/install-packages.sh threads
	@scripts/threaded-php.sh $(THREADED_PHP) $(THREADED_CFLAGS)

$(MAGO):
	cargo install mago --version $(MAGO_VERSION) --locked --debug --root $(TOOLS)/mago-$(MAGO_VERSION)

$(TOOLS)/php-8.5/bin/php:
	micromamba create -q -y -p $(TOOLS)/php-8.5 -c conda-forge php=8.5

$(TOOLS)/mysql-8.4/bin/mysqld:
	micromamba create -q -y -p $(TOOLS)/mysql-8.4 -c conda-forge mysql-server=8.4

$(TOOLS)/mysql-5.7/bin/mysqld:
	micromamba create -q -y -p $(TOOLS)/mysql-5.7 -c conda-forge mysql=5.7
