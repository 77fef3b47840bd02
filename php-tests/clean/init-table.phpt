--TEST--
A temporary table that init creates is empty for each borrower
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$create = 'CREATE TEMPORARY TABLE scratch (a INT)';
$account->admin()->exec("CREATE PROCEDURE creates() $create");
foreach ([[], ['reset' => 'auto']] as $options) {
    foreach ([$create, 'CALL creates()'] as $sql) {
        foreach ([['init' => [$sql]], [PDO::MYSQL_ATTR_INIT_COMMAND => $sql]] as $init) {
            $pool = $account->pool(1, $options + $init);
            foreach ([1, 2, 3] as $borrower) {
                $pdo = $pool->get();
                same(one($pdo, 'SELECT COUNT(*) FROM scratch'), 0, json_encode($options + $init));
                same($pdo->exec('INSERT INTO scratch VALUES (1)'), 1);
                $pool->put($pdo);
            }
        }
    }
}
echo 'ok';
?>
--EXPECT--
ok
