#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that a task needs and the machine lacks.
# Usage: install-packages.sh build [PHP-CONFIG] | demo | test | mysqli | threads | clusters | lint | bench | deb | root
#                            | valgrind
set -euo pipefail

PATH=$PATH:/usr/sbin:/sbin
missing=()
downloads=()
from_unstable=()
programs=()
php_source=
router=
tools=${TOOLS:-$HOME/.cache/rustpool}
debs=$tools/debs

need_command() {
    command -v "$1" >/dev/null || missing+=("$2")
}

need_packages() {
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
}

has_deb() {
    compgen -G "$debs/${1}_*.deb" >/dev/null
}

# For packages that would set up a web server, a database service or cron jobs if they were installed.
need_debs() {
    for package; do
        has_deb "$package" || downloads+=("$package")
    done
}

# For a program whose package would enable a service. It goes to $tools/bin, where sandbox.sh looks.
# Usage: need_program NAME PACKAGE FOLDER LIBRARY-PACKAGE...
need_program() {
    PATH=$PATH:$tools/bin command -v "$1" >/dev/null && return
    need_debs "$2"
    programs+=("$2:$3/$1")
    need_packages "${@:4}"
}

# For a package that only Debian unstable has.
need_unstable_deb() {
    has_deb "$1" && return
    need_packages debian-archive-keyring
    from_unstable+=("$1")
}

php_version() {
    php-config --version | cut -d. -f1,2
}

need_php_source() {
    compgen -G "$debs/php$(php_version)_*.orig.tar.xz" >/dev/null && return
    need_packages debian-archive-keyring xz-utils
    php_source=php$(php_version)
}

need_servers() {
    local version
    version=$(php_version)
    need_packages "php$version-mysql" "php$version-opcache"
    need_program "php-fpm$version" "php$version-fpm" /usr/sbin libacl1 libapparmor1 libsystemd0
    # The core packages have the programs and no service.
    need_command mariadbd mariadb-server-core
    need_command my_print_defaults mariadb-client-core
    need_command openssl openssl
}

need_mysqli_applications() {
    local version
    version=$(php_version)
    need_packages "php$version-intl" "php$version-mbstring" "php$version-xml" "php$version-apcu"
    need_debs wordpress wordpress-theme-twentytwentythree mediawiki mediawiki-classes
}

need_kanboard() {
    local list libraries
    list=$(dirname "$0")/../bench/kanboard-libraries.txt
    mapfile -t libraries < <(grep -v '^#' "$list")
    need_packages "php$(php_version)-gd"
    need_debs "${libraries[@]}"
    need_unstable_deb kanboard
}

# Prints nothing if apt has no package lists, or none of Debian's.
debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Runs apt-get in $debs with sources and lists of its own, so that the machine's apt never sees them.
# Usage: apt_from deb|deb-src SUITE ARGUMENT...
apt_from() {
    local type=$1 suite=$2 dir=$tools/apt-$2 keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror
    shift 2
    [[ $(debian_mirror) ]] || "${as_root[@]}" apt-get update -qq
    mirror=$(debian_mirror)
    if [[ ! $mirror ]]; then
        echo "apt has no Debian mirror. Put what this gives for Debian $suite into $debs: apt-get $*" >&2
        exit 1
    fi
    mkdir -p "$dir/lists/partial" "$debs"
    echo "$type [signed-by=$keyring target=Packages,Sources] $mirror $suite main" >"$dir/sources.list"
    cat >"$dir/apt.conf" <<END
Dir::Etc::SourceList "$dir/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "$dir/lists";
Dir::Cache "$dir";
// The machine's hooks would refresh its own caches.
#clear APT::Update;
END
    apt-get -c "$dir/apt.conf" update -qq --error-on=any
    cd "$debs"
    apt-get -c "$dir/apt.conf" -qq "$@"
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
        # It has a package of its own from Debian 13 on.
        if [[ $(apt-cache search --names-only '^promtool$') ]]; then
            need_command promtool promtool
        else
            need_program promtool prometheus /usr/bin
        fi
        need_command strace strace
        # Only the library that mariadbd loads: it has no service.
        need_packages galera-4
        need_debs mariadb-server haproxy
        # What HAProxy links to.
        mapfile -t libraries < <(apt-cache depends haproxy | grep -Eo 'lib(lua|opentracing|jemalloc)\S*')
        need_packages "${libraries[@]}" php-symfony-http-foundation
        need_mysqli_applications
        ;;
    mysqli)
        need_servers
        need_php_source
        ;;
    threads)
        need_php_source
        need_packages zlib1g-dev libapr1 libaprutil1
        need_debs apache2-bin apache2-dev libapr1-dev libaprutil1-dev
        ;;
    clusters)
        need_servers
        need_packages galera-4 debian-archive-keyring
        [[ -d $tools/mysql-router ]] || router=$tools/mysql-router
        ;;
    bench)
        need_servers
        need_packages php-laravel-framework php-symfony-http-foundation
        need_mysqli_applications
        need_debs tt-rss php-php-gettext roundcube-core php-pear postfixadmin
        need_kanboard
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

if ((${#missing[@]})); then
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
fi

for program in "${programs[@]}"; do
    mkdir -p "$tools/bin"
    dpkg --fsys-tarfile "$debs/${program%:*}"_*.deb | tar -x -C "$tools/bin" --transform 's|.*/||' ".${program#*:}"
done

# Last, because they need the keyring.
if ((${#from_unstable[@]})); then
    echo "Downloading from Debian unstable to $debs: ${from_unstable[*]}"
    apt_from deb unstable download "${from_unstable[@]}"
fi

# Only Debian unstable has it. It runs on that suite's own libraries, which are unpacked beside it.
if [[ $router ]]; then
    echo "Unpacking MySQL Router from Debian unstable to $router"
    mkdir -p "$router.part/debs/partial"
    apt_from deb unstable install --download-only -y --no-install-recommends -o Debug::NoLocking=1 \
        -o Dir::State::status=/dev/null -o Dir::Cache::Archives="$router.part/debs" mysql-router
    for deb in "$router.part"/debs/*.deb; do
        dpkg -x "$deb" "$router.part"
    done
    rm -r "$router.part/debs"
    mv "$router.part" "$router"
fi

if [[ $php_source ]]; then
    echo "Downloading the source of $php_source to $debs"
    apt_from deb-src "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" source --download-only "$php_source"
fi
