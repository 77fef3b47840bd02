--TEST--
One thread serves all pools, blocks PHP's signals, and sleeps when there is nothing to do
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$pools = array_map(fn ($n) => $account->pool(4, ['name' => "pool $n"]), range(1, 10));
array_map(fn ($pool) => $pool->warm(4), $pools);
becomes(fn () => footprint()['threads'], 2);

[$thread] = array_values(array_diff(scandir('/proc/self/task'), ['.', '..', getmypid()]));
$status = function (string $field) use ($thread) {
    preg_match("/^$field:\s+(\S+)/m", file_get_contents("/proc/self/task/$thread/status"), $found);
    return $found[1];
};
foreach ([SIGALRM, SIGPROF, SIGTERM, SIGINT, SIGQUIT, SIGUSR1, SIGCHLD] as $signal) {
    same(hexdec(substr($status('SigBlk'), -8)) >> $signal - 1 & 1, 1, "signal $signal");
}
$sleepsThrough = fn (callable $work) => function () use ($status, $work) {
    usleep(300000);
    $before = $status('voluntary_ctxt_switches');
    $work();
    return $status('voluntary_ctxt_switches') === $before && $status('State') === 'S';
};
eventually($sleepsThrough(fn () => usleep(300000)));
// Nor do a get, a query and a put wake it.
eventually($sleepsThrough(fn () => [$pools[9]->with(id(...)), usleep(20000)]));

pcntl_async_signals(true);
$rang = 0;
pcntl_signal(SIGALRM, function () use (&$rang) {
    $rang++;
}, false);
pcntl_alarm(1);
same([one($pools[0]->get(), 'SELECT SLEEP(1.5)'), $rang], [0, 1], 'a signal does not break a query');
echo 'ok';
?>
--EXPECT--
ok
