--TEST--
An idle connection is given up for another process, even by an owner that sleeps or computes
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account('WITH MAX_USER_CONNECTIONS 2');
$options = ['host_max' => 2, 'timeout' => 30, 'name' => $account->name];
$pool = $account->pool(5, $options);
foreach (['sleep(100)', 'eval("for (;;);")'] as $occupation) {
    $other = new Worker($account, 5, $options);
    same($other->run('[$pool->warm(5), $pool->stats()["open"]][1]'), 2, 'open when warm() returns');
    becomes(fn () => count($account->connections()), 2);
    $other->start($occupation);
    $held = [$pool->get(), $pool->dedicated()];
    same(array_diff($account->connections($account::NOT_CLOSING), array_map(id(...), $held)), []);
    throws(RustPool\TimeoutException::class, 'all 2 places of host_max taken', fn () => $pool->get(0.2));
    throws(RustPool\TimeoutException::class, 'host_max', fn () => $pool->get(0));
    unset($held, $other);
    // warm() takes only free room.
    $pool->drain();
    becomes(fn () => [$account->connections(), $pool->stats()['open']], [[], 0]);
}
same(metric("connect_errors_total{pool=\"$account->name\"}"), 0.0);
echo 'ok';
?>
--EXPECT--
ok
