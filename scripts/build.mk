# Building and installing. It stands apart so that ./configure can get by with it alone.

-include config.mk

PHP_CONFIG ?= php-config
PROFILE ?= release
TARGET_DIR ?= target
CARGO = PHP=$$($(PHP_CONFIG) --php-binary) PHP_CONFIG=$$(command -v $(PHP_CONFIG)) CARGO_TARGET_DIR=$(TARGET_DIR) cargo
LIBRARY = $(TARGET_DIR)/$(PROFILE:dev=debug)/librustpool.so

.PHONY: all library install clean

all: library
	install -D $(LIBRARY) modules/rustpool.so

library:
	@scripts/install-packages.sh build $(PHP_CONFIG)
	$(CARGO) build --locked --profile $(PROFILE)

# Up to date after `make`, so that `sudo make install` needs no cargo.
modules/rustpool.so: Cargo.toml Cargo.lock build.rs $(shell find src -type f)
	$(MAKE) all

install: modules/rustpool.so
	install -D -m 644 $< $(INSTALL_ROOT)$$($(PHP_CONFIG) --extension-dir)/rustpool.so
	@echo "Installed. Add extension=rustpool to php.ini."

clean:
	rm -rf $(TARGET_DIR) modules dist
