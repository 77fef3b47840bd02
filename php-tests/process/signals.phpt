--TEST--
A signal handler runs while a call waits for the pool, and may throw or return a connection
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pcntl');
?>
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$pool = account()->pool(1, ['timeout' => 60]);
$held = $pool->get();
$semaphore = new RustPool\Semaphore(1);
$semaphore->acquire();
pcntl_async_signals(true);
$interrupted = function (callable $handler, callable $wait) {
    pcntl_signal(SIGALRM, $handler);
    pcntl_alarm(1);
    return $wait();
};
$waits = [$pool->get(...), fn () => $semaphore->acquire(60)];
foreach ($waits as $wait) {
    throws(LogicException::class, 'alarm', fn () => $interrupted(fn () => throw new LogicException('alarm'), $wait));
}
// These would time out if the handler came after the wait.
$id = id($held);
same(id($interrupted(fn () => $pool->put($held), $pool->get(...))), $id);
$interrupted(fn () => $semaphore->release(), $waits[1]);
stats_become($pool, ['in_use' => 0, 'waiting' => 0, 'timeouts' => 0]);

// Looking for signals postpones no deadline.
$account = account();
$held = $account->pool(1, ['host_max' => 1])->get();
$other = $account->pool(2, ['host_max' => 1, 'connect_timeout' => null]);
throws(RustPool\TimeoutException::class, 'host_max', fn () => $other->get(0));
throws(RustPool\TimeoutException::class, 'host_max', fn () => $other->get(0.2));
echo 'ok';
?>
--EXPECT--
ok
