--TEST--
keepalive, idle_timeout, max_lifetime and min_idle act with no call from PHP
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$pool = new RustPool($account->dsn($relay->port), 1, ['keepalive' => 0.02]);
$id = $pool->with(id(...));
$pings = 0;
eventually(function () use ($relay, &$pings) {
    return ($pings += count(array_keys($relay->commands(), 'ping'))) > 5;
});
same($account->connections(), [$id]);

$account = account();
$account->pool(5, ['idle_timeout' => 0.2])->warm(5);
eventually(fn () => !$account->connections());

$account = account();
$pool = $account->pool(5, ['min_idle' => 2, 'idle_timeout' => 0.05]);
eventually(fn () => count($account->connections()) === 2);
$held = [$pool->get(), $pool->get()];
eventually(fn () => count($account->connections()) === 4);
unset($held);
eventually(fn () => count($account->connections()) === 2);

$account = account();
$pool = $account->pool(2, ['max_lifetime' => 0.2, 'min_idle' => 1]);
$pdo = $pool->get();
$id = id($pdo);
$seen = [];
eventually(function () use ($account, &$seen) {
    return count($seen = array_unique([...$seen, ...$account->connections()])) > 3;
});
same(id($pdo), $id, 'never while borrowed');
$pool->put($pdo);
eventually(fn () => !in_array($id, $account->connections()));

same(one(account()->pool(1, ['max_lifetime' => 0.001])->get(), 'SELECT 1'), 1, 'the shortest life still serves once');
echo 'ok';
?>
--EXPECT--
ok
