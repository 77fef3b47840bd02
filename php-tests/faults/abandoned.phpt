--TEST--
A statement that was left running is stopped after read_timeout, also when its connection has been drained
--FILE--
<?php

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (n INT); INSERT INTO t VALUES (0)');
$limit = getenv('RUSTPOOL_VALGRIND') ? 3 : 0.5;
$pool = $account->pool(1, ['read_timeout' => $limit, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]);
foreach (['pi', $pool->drain(...)] as $meanwhile) {
    $admin->exec('BEGIN; SELECT * FROM t FOR UPDATE');
    $pdo = $pool->get();
    $id = id($pdo);
    $rows = $pdo->query('SELECT 1; UPDATE t SET n = 1');
    $meanwhile();
    $pool->put($pdo);
    eventually(fn () => !in_array($id, $account->connections()));
    $admin->exec('COMMIT');
    same(one($admin, 'SELECT n FROM t FOR UPDATE'), 0);
}
echo 'ok';
?>
--EXPECT--
ok
