#!/usr/bin/env bash
# Packs the built extension, an ini file and the stubs into dist/. Usage: dist.sh PHP-CONFIG
set -euo pipefail

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
kind=$("$("$1" --php-binary)" -n -r 'echo PHP_ZTS ? "-zts" : "";')
name=rustpool-$version-php$("$1" --version | cut -d. -f1,2)$kind-$(uname -m)
mkdir -p "dist/$name"
cp modules/rustpool.so rustpool.ini stubs/rustpool.php LICENSE "dist/$name"
tar -C dist --remove-files --owner=0 --group=0 -czf "dist/$name.tar.gz" "$name"
echo "dist/$name.tar.gz"
