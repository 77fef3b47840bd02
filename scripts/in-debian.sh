#!/usr/bin/env bash
# Runs a command in a minimal Debian root, which is made if it is not there. Its mounts and processes end with it.
# Usage: in-debian.sh SUITE ROOT [HOST-PATH:PATH-INSIDE...] -- COMMAND...    The paths are mounted read-only.
set -euo pipefail

PATH=$PATH:/usr/sbin:/sbin
((EUID == 0)) || exec sudo "$0" "$@"
[[ $$ == 1 ]] || exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"

suite=$1 root=$2
shift 2
if [[ ! -d $root ]]; then
    rm -rf "$root.part"
    debootstrap --variant=minbase "$suite" "$root.part" >"$root.log" || { tail "$root.log" && exit 1; }
    apt-config dump Acquire | grep -E '^Acquire::(https?::Proxy|Check-)' >"$root.part/etc/apt/apt.conf.d/host" || true
    echo force-unsafe-io >"$root.part/etc/dpkg/dpkg.cfg.d/unsafe-io"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root.part/usr/sbin/policy-rc.d"
    mv "$root.part" "$root"
    rm "$root.log"
fi

cp /etc/resolv.conf /etc/hosts "$root/etc"
# Only a root that is a mount point lets the command make mount namespaces of its own.
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount -t tmpfs tmpfs "$root/dev/shm"
while [[ $1 != -- ]]; do
    mkdir -p "$root${1##*:}"
    mount --bind -o ro "${1%:*}" "$root${1##*:}"
    shift
done
shift
env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive chroot "$root" "$@"
