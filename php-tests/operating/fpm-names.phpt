--TEST--
A misspelt setting in an FPM pool is named when FPM starts or tests its configuration
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Process};

require __DIR__ . '/../support/bootstrap.php';

$dir = temp_dir();
mkdir("$dir/pools");
file_put_contents("$dir/pools/a.conf", 'php_admin_value[rustpool.hostmax] = 4
    php_admin_value[rustpool.host_max] = 4
    ;php_value[rustpool.commented] = 1
    php_flag[ "rustpool_multiplex" ]=on
    php_value[memory_limit] = 64M');
$fpm = new Fpm(1, [], ['php_value[rustpool.Takeover] = 1', "include = $dir/pools/*.conf ; all"]);
$named = fn (string $log) => preg_match_all('/RustPool: (\S+): (\S+) is not a setting; after/', $log, $found)
    ? array_values(array_unique(array_map(fn ($file, $name) => "$file $name", $found[1], $found[2])))
    : [];
$expected = [
    "$fpm->dir/fpm.conf rustpool.Takeover",
    "$dir/pools/a.conf rustpool.hostmax",
    "$dir/pools/a.conf rustpool_multiplex",
];
same($named($fpm->log()), $expected);
same($fpm->run('echo ini_get("rustpool.host_max");'), '4');
same($named(Process::output([Fpm::binary(), '-R', '-t', "--fpm-config=$fpm->dir/fpm.conf"])), $expected);

// As in PHP's own builds, the pools' folder may be relative to the prefix.
mkdir("$dir/etc");
file_put_contents("$dir/etc/php-fpm.conf", "error_log = $dir/log\n[www]\nlisten = $dir/socket\npm = static
    pm.max_children = 1\ninclude=pools/*.conf");
same($named(Process::output([Fpm::binary(), '-R', '-t', '-p', $dir])), array_slice($expected, 1));
echo 'ok';
?>
--EXPECT--
ok
