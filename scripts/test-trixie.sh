#!/usr/bin/env bash
# Runs the demo, the phpt files and PHP's own tests of mysqli on Debian 13, with its PHP 8.4, FPM, pdo_mysql, MariaDB and frameworks.
# Usage: test-trixie.sh ROOT [TEST...]
set -euo pipefail

root=$1
shift
rust=$(rustc --print sysroot) crates=${CARGO_HOME:-$HOME/.cargo}/registry
mkdir -p "$(dirname "$root")"
# A copy, so that the checkout gets no files of root's, and no extension for another PHP.
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
git ls-files -z --cached --others --exclude-standard | tar --null -T - --ignore-failed-read -cf "$files/source.tar"

# shellcheck disable=SC2016
scripts/in-debian.sh trixie "$root" "$files:/mnt" "$rust:/opt/rust" "$crates:/root/.cargo/registry" -- bash -euc '
    export PATH=$PATH:/opt/rust/bin CARGO_NET_OFFLINE=true TARGET_DIR=/var/cache/target PROFILE=dev
    command -v make >/dev/null || { apt-get update -qq && apt-get install -qq -y make >/dev/null; }
    rm -rf /src && mkdir /src && cd /src && tar -xf /mnt/source.tar

    make demo | tee /tmp/demo
    grep -Eq "^RustPool +connection ids of 5 requests: ([0-9]+) \1 \1 \1 \1 " /tmp/demo
    make packages-test
    if find /etc/systemd/system /etc/rc2.d -type l | grep -E "/(multi-user|sockets).target.wants/.*\.(service|socket)$|/S[0-9]+"; then
        echo "A service has been enabled" && exit 1
    fi
    make phpt TESTS="$*"
    make test-mysqli' bash "$@"
