--TEST--
get() lends a real PDO, and the next borrower meets the same connection
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
stats_become(new RustPool($account->dsn()), ['max' => 10, 'open' => 0, 'created' => 0]);
$pool = $account->pool(1);
$pdo = $pool->get();
same([$pdo::class, $pdo instanceof PDO], [RustPool\Connection::class, true]);
same($pdo->getAttribute(PDO::ATTR_DRIVER_NAME), 'mysql');
$id = id($pdo);
stats_become($pool, ['open' => 1, 'idle' => 0, 'in_use' => 1]);
$pool->put($pdo);
unset($pool, $pdo);

$pool = $account->pool(1);
same(id($pool->get()), $id, 'a new handle');
same($pool->with(id(...)), $id, 'after the PDO was freed');
throws(LogicException::class, 'mine', fn () => $pool->with(fn () => throw new LogicException('mine')));
stats_become($pool, ['open' => 1, 'idle' => 1, 'in_use' => 0, 'waiting' => 0, 'acquired' => 4, 'created' => 1]);
same($account->connections(), [$id]);
echo 'ok';
?>
--EXPECT--
ok
