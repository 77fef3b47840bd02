--TEST--
Without contention nothing is closed, and a borrowing makes the same system calls
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$calls = function (array $options) use ($account) {
    $options += ['reset' => 'auto', 'ping_on_return' => false];
    $code = '$pool = new RustPool(getenv("DSN"), 2, ' . var_export($options, true) . ');
        $pool->with(id(...));
        posix_getppid();
        $ids = array_map(fn () => $pool->with(id(...)), range(1, 200));
        posix_getppid();
        echo count(array_unique($ids));';
    $trace = temp_dir() . '/trace';
    same(Process::output(['strace', '-o', $trace, ...Process::php($code)], ['DSN' => $account->dsn()]), '1');
    $parts = preg_split('/^getppid.*\n/m', file_get_contents($trace));
    preg_match_all('/^(?!futex|sched_yield|brk|clock_)\w+/m', $parts[count($parts) - 2], $found);
    return array_count_values($found[0]);
};
same($calls(['host_max' => 2]), $calls([]));
same($calls([]), ['recvfrom' => 400, 'sendto' => 200]);
echo 'ok';
?>
--EXPECT--
ok
