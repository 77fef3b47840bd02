--TEST--
A signal handler that throws while get() waits leaves no room taken
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pcntl');
?>
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$options = ['host_max' => 1, 'timeout' => 20, 'name' => $account->name];
$pool = $account->pool(1, $options);
$other = new Worker($account, 1, $options);
$other->run('[pcntl_async_signals(true), pcntl_signal(SIGUSR1, fn () => throw new LogicException("signal"))]');
for ($round = 0; $round < 50; $round++) {
    $held = $pool->get();
    $other->start('[$got = $pool->get(), $got = null, array_map(fn () => usleep(10_000), range(1, 2000))]');
    becomes(fn () => metric("waiters{pool=\"$account->name\"}"), 1.0);
    $other->process->signal(SIGUSR1);
    $held = null;
    same($other->result(), 'signal');
    same($other->run('[$got = null, $pool->stats()["in_use"]][1]'), 0, "round $round");
}
echo 'ok';
?>
--EXPECT--
ok
