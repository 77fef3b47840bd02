--TEST--
The warning of a prepare does not reach the next borrower
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$sql = 'SELECT 1 AS ` padded`';
$warnings = function (PDO $pdo) {
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    return $pdo->query('SHOW WARNINGS')->fetchAll(PDO::FETCH_COLUMN, 1);
};
foreach ([[], ['reset' => 'auto']] as $options) {
    $pool = $account->pool(1, $options + [PDO::ATTR_EMULATE_PREPARES => false]);
    $statement = ($pdo = $pool->dedicated())->prepare($sql);
    same($warnings($pdo), [1466], 'the prepare warns');
    foreach ([1, 2, 3] as $borrower) {
        $pool->get()->prepare($sql);
        same($warnings($pool->get()), []);
        same(one($pool->get(), $sql), 1);
        same($warnings($pool->get()), []);
    }
}
echo 'ok';
?>
--EXPECT--
ok
