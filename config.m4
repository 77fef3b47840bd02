dnl For PIE and phpize. Cargo does the building, so ./configure only notes which PHP it is for.

PHP_ARG_ENABLE([rustpool], [whether to enable RustPool], [AS_HELP_STRING([--enable-rustpool], [Enable RustPool])], [yes])

AC_PATH_PROG([CARGO], [cargo])
AS_IF([test -z "$CARGO"], [AC_MSG_ERROR([RustPool is built with Rust, and cargo is not in PATH])])
AS_IF([test -f scripts/build.mk], [], [AC_MSG_ERROR([run ./configure in the source directory])])

dnl In place of the macro that would overwrite our Makefile. `phpize --clean` deletes that, though.
m4_define([PHP_GEN_GLOBAL_MAKEFILE], [
  echo "PHP_CONFIG = $PHP_CONFIG" >config.mk
  test -f Makefile || echo "include scripts/build.mk" >Makefile
])
