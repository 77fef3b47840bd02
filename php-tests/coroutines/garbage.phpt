--TEST--
Connections in garbage cycles are collected before a caller waits, and while it does
--INI--
rustpool.takeover=1
rustpool.max=2
rustpool.timeout=10
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$dsn = account()->dsn();
$litter = function (?callable $meanwhile = null, ?string $dsn = null) {
    $cycle = new stdClass();
    [$cycle->self, $cycle->pdo] = [$cycle, new PDO($dsn ?? $GLOBALS['dsn'])];
    $meanwhile && $meanwhile();
    return id($cycle->pdo);
};
$hundred = fn () => count(array_unique(array_map(fn () => $litter(), range(1, 100))));
same($hundred(), 2);
same(Runtime::run($hundred), [2]);
ini_set('rustpool.max', '9');
ini_set('rustpool.host_max', '2');
$capped = account()->dsn();
same(count(array_unique(array_map(fn () => $litter(dsn: $capped), range(1, 5)))), 2, 'under host_max');
array_map('ini_restore', ['rustpool.max', 'rustpool.host_max']);
$waiting = new ArrayObject();
$holder = fn () => $litter(fn () => Runtime::until(fn () => count($waiting)));
$ids = Runtime::run($holder, $holder, fn () => [$waiting[] = true, $litter()][1]);
same(in_array($ids[2], [$ids[0], $ids[1]]), true);
gc_collect_cycles();
echo 'ok';
?>
--EXPECT--
ok
