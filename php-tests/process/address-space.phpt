--TEST--
Under ulimit -v a large pool works, and what does not fit is an exception
--FILE--
<?php

use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$code = '$pool = new RustPool(getenv("DSN"), 100);
    $pool->warm(100);
    $held = array_map(fn () => $pool->get(), range(1, 100));
    echo count(array_unique(array_map(id(...), $held))), " ";
    echo attempt(fn () => $held[0]->query(numbers(1000, "REPEAT(\'x\', 1000000)")))->getMessage(), " ";
    echo one($held[1], "SELECT 7");';
$command = ['prlimit', '--as=' . 600000 * 1024, ...Process::php($code, ['memory_limit' => -1])];
same(
    Process::output($command, ['DSN' => account()->dsn()]),
    '100 SQLSTATE[HY000]: General error: 2008 MySQL client ran out of memory 7',
);

// A buffer that has just fitted must still be cut down to its rows.
$code = '$pdo = (new RustPool(getenv("DSN")))->get();
    $fillsTheHeap = array_map(fn () => $pdo->query(numbers(1000, "REPEAT(\'x\', 1000)")), range(1, 12));
    preg_match("/VmSize:\s+(\d+)/", file_get_contents("/proc/self/status"), $size);
    posix_setrlimit(POSIX_RLIMIT_AS, $limit = ($size[1] << 10) + (getenv("ROOM") << 20), $limit);
    $count = attempt(fn () => $pdo->query(numbers(3900, "REPEAT(\'x\', 1000)"))->rowCount());
    echo is_int($count) ? $count : $count->errorInfo[1];';
// A second arena would have room set aside.
$environment = ['DSN' => account()->dsn(), 'MALLOC_ARENA_MAX' => 1];
$with = fn (int $room) => Process::output(Process::php($code), $environment + ['ROOM' => $room]);
same(array_values(array_diff(array_map($with, range(8, 21)), ['2008', '3900'])), []);
same($with(32), '3900');
echo 'ok';
?>
--EXPECT--
ok
