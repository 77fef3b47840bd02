#!/usr/bin/env bash
# Runs a PHP script with the extension loaded, under a php.ini and in a directory of its own.
# Usage: sandbox.sh PHP-CONFIG LIBRARY SCRIPT [ARGUMENT...]
set -euo pipefail

php_config=$1 library=$(realpath "$2")
shift 2
sandbox=$(mktemp -d -t rustpool.XXXXXX)
trap 'rm -rf "$sandbox"' EXIT

extensions=$("$php_config" --extension-dir)
{
    for name in pdo mysqlnd pdo_mysql mysqli posix sockets sysvsem ctype mbstring iconv tokenizer; do
        [[ ! -e $extensions/$name.so ]] || echo "extension=$name"
    done
    echo "extension=$library"
    echo "rustpool.shared_dir=$sandbox"
    echo "include_path=.:/usr/share/php"
    echo "display_errors=1"
} >"$sandbox/php.ini"

export RUSTPOOL_SANDBOX=$sandbox RUSTPOOL_LIBRARY=$library PHP_CONFIG=$php_config
PATH=$("$php_config" --prefix)/sbin:$PATH:/usr/sbin:/sbin:${TOOLS:-$HOME/.cache/rustpool}/bin
PHPRC=$sandbox/php.ini PHP_INI_SCAN_DIR=$sandbox/none "$("$php_config" --php-binary)" "$@"
