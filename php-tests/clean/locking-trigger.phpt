--TEST--
By default a trigger's named lock and variable end with the borrower
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (s TEXT)');
$admin->exec("CREATE TRIGGER job BEFORE INSERT ON t FOR EACH ROW
    BEGIN SET NEW.s = @last; SELECT GET_LOCK('$account->name', 0) INTO @last; END");
foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    foreach ([1, 2] as $borrower) {
        run($pdo = $pool->get(), 'INSERT INTO t VALUES (?)', ['given']);
        same(one($admin, "SELECT IS_FREE_LOCK('$account->name')"), 0);
        $pool->put($pdo);
        becomes(fn () => one($admin, "SELECT IS_FREE_LOCK('$account->name')"), 1);
    }
}
same($admin->query('SELECT s FROM t')->fetchAll(PDO::FETCH_COLUMN), [null, null, null, null]);
echo 'ok';
?>
--EXPECT--
ok
