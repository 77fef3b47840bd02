#!/usr/bin/env bash
# Packs the built extension into a Debian package in dist/. Usage: deb.sh PHP-CONFIG
set -euo pipefail

php=$("$1" --version | cut -d. -f1,2)
api=$("$1" --phpapi 2>/dev/null) || {
    echo "$1 is not that of a PHP from Debian's packages; use make dist for it" >&2
    exit 1
}
name=php$php-rustpool version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml) architecture=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

root=$work/root ini=/etc/php/$php/mods-available/rustpool.ini
library=$root$("$1" --extension-dir)/rustpool.so
install -D -m 644 modules/rustpool.so "$library"
install -D -m 644 rustpool.ini "$root$ini"
install -D -m 644 LICENSE "$root/usr/share/doc/$name/copyright"
install -m 644 CHANGELOG.md stubs/rustpool.php "$root/usr/share/doc/$name"
install -D -m 644 -t "$root/usr/share/doc/$name/examples" examples/{status.php,metrics.php,alerts.yml}
mkdir "$root/DEBIAN"

# dpkg-shlibdeps works only beside a control file. PHP's own symbols come from no library.
install -D /dev/null "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O "$library" | sed 's/^shlibs:Depends=//')

echo "$ini" >"$root/DEBIAN/conffiles"
cat >"$root/DEBIAN/control" <<END
Package: $name
Version: $version
Architecture: $architecture
Maintainer: RustPool
Section: php
Priority: optional
Installed-Size: $(du -ks "$root" | cut -f1)
Depends: phpapi-$api, php$php-common, php-common, $libraries
Recommends: ca-certificates
Description: MySQL connection pool for PHP
 Lends real PDO objects from a pool that outlives the request.
END

# With -m, what the administrator has turned off stays off. With -r, a SAPI that is installed later gets it too.
script() {
    printf '#!/bin/sh\nset -e\n%s\n' "$2" | install /dev/stdin "$root/DEBIAN/$1"
}
script postinst "case \$1 in configure | abort-remove) phpenmod -m -r -v $php rustpool ;; esac"
script prerm "[ \"\$1\" != remove ] || phpdismod -m -r -v $php rustpool"
script postrm "[ \"\$1\" != purge ] || rm -f /var/lib/php/modules/$php/*/*/rustpool"

mkdir -p dist
dpkg-deb --root-owner-group --build "$root" "dist/${name}_${version}_$architecture.deb" >/dev/null
echo "dist/${name}_${version}_$architecture.deb"
