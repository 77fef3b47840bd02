--TEST--
After kill -9 of the server callers fail at once, and after a restart min_idle refills by itself
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$pool = $account->pool(3, ['name' => $account->name, 'min_idle' => 2, 'keepalive' => 0.05]);
$plain = $account->pool(1);
$plain->warm();
$held = $pool->get();
$held->beginTransaction();
stats_become($pool, ['idle' => 2]);
$server->kill();
throws(PDOException::class, '2006 MySQL server has gone away', $held->commit(...));
throws(PDOException::class, 'SQLSTATE[HY000] [2002] Connection refused', fn () => $plain->get(60));
stats_become($pool, ['open' => 0]);

// Without a pause that grows, these would be thousands.
$attempts = fn () => metric("connect_errors_total{pool=\"$account->name\"}");
eventually(fn () => $attempts() >= 5);
// Any sooner, a refill that the kill cut off in mid-login could answer with its 2006.
throws(PDOException::class, 'SQLSTATE[HY000] [2002] Connection refused', fn () => $pool->get(60));
$server->start();
eventually(fn () => count($account->connections()) === 2, 60);
same($attempts() < 40, true, 'attempts to connect');
same(array_map(fn ($pdo) => one($pdo, 'SELECT 1'), [$pool->get(0), $pool->get(0), $pool->get(0)]), [1, 1, 1]);
echo 'ok';
?>
--EXPECT--
ok
