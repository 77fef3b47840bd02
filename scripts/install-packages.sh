#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that a task needs and the machine lacks.
# Usage: install-packages.sh build [PHP-CONFIG] | demo | test | lint | bench | deb | root | valgrind
set -euo pipefail

PATH=$PATH:/usr/sbin:/sbin
missing=()
downloads=()
debs=${TOOLS:-$HOME/.cache/rustpool}/debs

need_command() {
    command -v "$1" >/dev/null || missing+=("$2")
}

need_packages() {
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
}

# For packages that would set up a web server, a database service or cron jobs if they were installed.
need_debs() {
    for package; do
        compgen -G "$debs/${package}_*.deb" >/dev/null || downloads+=("$package")
    done
}

need_servers() {
    local version
    version=$(php-config --version | cut -d. -f1,2)
    need_packages "php$version-fpm" "php$version-mysql" "php$version-opcache"
    # The core packages have the programs and no service.
    need_command mariadbd mariadb-server-core
    need_command my_print_defaults mariadb-client-core
    need_command openssl openssl
}

# Elsewhere the build says what it lacks.
command -v apt-get >/dev/null || exit 0

case $1 in
    build)
        need_command cc build-essential
        need_command "${2:-php-config}" php-dev
        need_command pkg-config pkg-config
        need_packages libssl-dev
        compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null || missing+=(libclang-dev)
        ;;
    demo) need_servers ;;
    test)
        need_servers
        need_packages ca-certificates libnss-wrapper
        need_packages php-laravel-framework php-doctrine-dbal
        need_command promtool prometheus
        need_command strace strace
        # Only the library that mariadbd loads: it has no service.
        need_packages galera-4
        need_debs mariadb-server
        ;;
    bench)
        need_servers
        need_packages php-laravel-framework php-intl php-mbstring php-xml
        need_debs tt-rss php-php-gettext roundcube-core php-pear postfixadmin
        ;;
    lint)
        need_packages php-illuminate-database php-illuminate-events php-doctrine-dbal
        need_command phpcs php-codesniffer
        need_command shellcheck shellcheck
        ;;
    deb) need_command dpkg-shlibdeps dpkg-dev ;;
    root)
        need_command debootstrap debootstrap
        need_packages debian-archive-keyring
        ;;
    valgrind) need_command valgrind valgrind ;;
    *)
        echo "unknown task: $1" >&2
        exit 2
        ;;
esac

as_root=()
((EUID == 0)) || as_root=(sudo)

if ((${#downloads[@]})); then
    echo "Downloading to $debs: ${downloads[*]}"
    mkdir -p "$debs"
    cd "$debs"
    # The package lists may be missing or stale.
    apt-get download -qq "${downloads[@]}" ||
        { "${as_root[@]}" apt-get update -qq && apt-get download -qq "${downloads[@]}"; }
fi

((${#missing[@]})) || exit 0
echo "Installing with apt-get: ${missing[*]}"
# Keeps the packages from starting their own servers now.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install /dev/stdin "$policy"
fi
"${as_root[@]}" apt-get update -qq
# --no-remove: never at the cost of a database server that is already there.
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-remove --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}"
