--TEST--
reset => 'always' clears what 'auto' cannot see, and a reply left unread reaches nobody
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec("CREATE TABLE t (a INT);
    CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a = GET_LOCK('$account->name', 0)");
$pool = $account->pool(1, ['reset' => 'always']);
$pool->with(fn (PDO $pdo) => $pdo->exec('INSERT INTO t VALUES (0)'));
same(one($pool->get(), "SELECT IS_FREE_LOCK('$account->name')"), 1);

$pool = $account->pool(1, [PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]);
foreach ([numbers(10), numbers(100000), 'SELECT 1; SELECT 2; SELECT nope'] as $sql) {
    $pdo = $pool->get();
    $rows = $pdo->query($sql);
    $rows->fetch();
    $pool->put($pdo);
    same($pool->get()->query("SELECT 'mine'")->fetchAll(PDO::FETCH_COLUMN), ['mine']);
    throws(PDOException::class, 'returned to the pool', $rows->fetch(...));
}
echo 'ok';
?>
--EXPECT--
ok
