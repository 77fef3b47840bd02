--TEST--
A PDO that has read its connection's id keeps that connection, so that a KILL QUERY stops nobody else
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
foreach (['SELECT CONNECTION_ID()', 'SELECT @@pseudo_thread_id', 'SELECT /*! connection_id () */'] as $sql) {
    $pool = $account->pool(2, ['multiplex' => true, 'name' => $account->name]);
    [$pdo, $other] = [$pool->get(), $pool->get()];
    $id = one($pdo, $sql);
    $pdo->exec('DO 0');
    same(present_id($other) === $id, false, $sql);
    same(array_values(array_filter(array_column(listed($account->name, 'pinned_by'), 0))), ['connection_id']);
    same(present_id($pdo), $id);
    unset($pdo, $other);
    stats_become($pool, ['in_use' => 0, 'resets' => 0]);
}
same(metric("pins_total{pool=\"$account->name\",cause=\"connection_id\"}"), 3.0);
echo 'ok';
?>
--EXPECT--
ok
