--TEST--
A link that goes silent, resets or cuts a reply costs a connection, and every call ends
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$slack = getenv('RUSTPOOL_VALGRIND') ? 5 : 3;
$options = ['connect_timeout' => 0.5 * $slack, 'read_timeout' => 0.5 * $slack, 'timeout' => 30];
$pool = new RustPool($account->dsn($relay->port), 3, $options);
$healthy = $account->pool(1, ['reset' => 'always']);

[$querying, $pinged, $reset] = [$pool->get(), $pool->get(), $pool->get()];
$reset->exec('SET @a = 1');
$relay->goSilent();
$pool->put($pinged);
$pool->put($reset);
same([$healthy->with(id(...))], [$healthy->with(id(...))], 'a stuck reset holds up no other');
throws(PDOException::class, '3024 No reply within read_timeout', fn () => id($querying));
throws(PDOException::class, '[2002] Connection timed out', $pool->get(...));
$relay->heal();
stats_become($pool, ['open' => 0, 'in_use' => 0]);

foreach ([$relay->reset(...), $relay->cutNextReply(...)] as $fault) {
    foreach (['SELECT 1', numbers(1000), 'DO 1'] as $sql) {
        $pdo = $pool->get();
        $fault();
        throws(PDOException::class, '2006 MySQL server has gone away', fn () => $pdo->query($sql));
    }
    $pdo = $pool->get();
    $fault();
    $pool->put($pdo);
    // Or the cut could hit the greeting of the next login instead of the ping's reply.
    stats_become($pool, ['open' => 0]);
}
same(array_map(fn ($pdo) => one($pdo, 'SELECT 1'), [$pool->get(), $pool->get(), $pool->get()]), [1, 1, 1]);
echo 'ok';
?>
--EXPECT--
ok
