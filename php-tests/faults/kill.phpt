--TEST--
KILL while idle, borrowed or mid-result costs a connection, never a slot
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$goneAway = 'SQLSTATE[HY000]: General error: 2006 MySQL server has gone away';
foreach ([true, false] as $ping) {
    $pool = $account->pool(1, ['ping_on_return' => $ping, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]);
    $account->kill($pool->with(id(...)));
    $pdo = $pool->get();
    $account->kill(id($pdo));
    throws(PDOException::class, $goneAway, fn () => id($pdo));
    throws(PDOException::class, $goneAway, $pdo->beginTransaction(...));

    $pdo = $pool->get(0);
    $id = id($pdo);
    $rows = $pdo->query(numbers(100000, "REPEAT('x', 1000)"));
    $rows->fetch();
    $account->kill($id);
    throws(PDOException::class, 'SQLSTATE', function () use ($rows) {
        iterator_count($rows);
    });
    unset($rows, $pdo);

    $pdo = $pool->get(0);
    $account->kill(id($pdo));
    $pool->put($pdo);
    same(one($pool->get(0), 'SELECT 1'), 1);
    stats_become($pool, ['open' => 1, 'in_use' => 0, 'created' => 5]);
}
echo 'ok';
?>
--EXPECT--
ok
