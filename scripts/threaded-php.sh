#!/usr/bin/env bash
# Builds a thread-safe PHP from Debian's source package, with the CLI, FPM, the embed library and Apache's module.
# Apache is unpacked beside it. `install-packages.sh threads` downloads both.
# Usage: threaded-php.sh PREFIX CFLAGS
set -euo pipefail

prefix=$1 debs=${TOOLS:-$HOME/.cache/rustpool}/debs
version=$(php-config --version | cut -d. -f1,2)
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT

archives=("$debs/php${version}"_*.orig.tar.xz)
tar -xf "${archives[-1]}" -C "$source" --strip-components=1
mkdir -p "$prefix/apache"
for package in apache2-bin apache2-dev libapr1-dev libaprutil1-dev; do
    files=("$debs/$package"_*.deb)
    dpkg -x "${files[-1]}" "$prefix/apache"
done

# PHP builds one library at a time, so this links Apache's from the objects of the embed library.
cat >"$source/apache.mk" <<'END'
include Makefile
APACHE_HEADERS = -I$(prefix)/apache/usr/include/apache2 -I$(prefix)/apache/usr/include/apr-1.0
OBJECTS = $(foreach it,$(PHP_GLOBAL_OBJS),$(dir $(it)).libs/$(notdir $(it:.lo=.o)))
install-apache: libphp.la
	$(CC) -shared -fPIC $(COMMON_FLAGS) $(CFLAGS_CLEAN) $(APACHE_HEADERS) -Imain -DZEND_ENABLE_STATIC_TSRMLS_CACHE=1 \
		sapi/apache2handler/*.c main/internal_functions.c $(OBJECTS) $(EXTRA_LIBS) -o $(prefix)/apache/libphp.so
END

echo "Building a thread-safe PHP $version in $prefix"
cd "$source"
{
    # The first three are what FrankenPHP asks for. The database extensions are shared, as Debian's are.
    CFLAGS=$2 ./configure --enable-zts --disable-zend-signals --enable-zend-max-execution-timers \
        --prefix="$prefix" --program-suffix="$version" --enable-embed --enable-fpm --disable-cgi --disable-phpdbg \
        --with-pic --disable-all --enable-pdo=shared --enable-mysqlnd=shared --with-pdo-mysql=shared \
        --with-mysqli=shared --enable-opcache --disable-opcache-jit --with-openssl --with-zlib --with-iconv \
        --enable-{ctype,filter,mbstring,pcntl,posix,session,sockets,sysvsem,tokenizer} --disable-mbregex &&
        make -j"$(nproc)" && make install && make -f apache.mk install-apache
} >log 2>&1 || { tail -n 30 log && exit 1; }
ln -sf "phpize$version" "$prefix/bin/phpize"
# Last, as it marks a finished build.
ln -sf "php-config$version" "$prefix/bin/php-config"
