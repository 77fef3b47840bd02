--TEST--
At $max get() times out, says who holds the connections, and a double put() adds no slot
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$pool = account()->pool(1, ['name' => 'shop', 'timeout' => 0.05]);
$pdo = $pool->get(INF);
$pool->put($pdo);
$pool->put($pdo);
[$pdo, $line] = [$pool->get(0), __LINE__];
$timeout = throws(RustPool\TimeoutException::class, 'shop: no connection within 0.05 s', $pool->get(...));
contains($timeout->getMessage(), __FILE__ . ":$line");
same($timeout instanceof PDOException, true);
throws(RustPool\TimeoutException::class, '1 of 1 in use', fn () => $pool->get(0));
stats_become($pool, ['open' => 1, 'in_use' => 1, 'waiting' => 0, 'timeouts' => 2]);
same($pool->stats()['wait_seconds'] >= 0.05, true);
$pool->put($pdo);
same(one($pool->get(0), 'SELECT 1'), 1);
echo 'ok';
?>
--EXPECT--
ok
