--TEST--
Two coroutines on one PDO, or put() during a query, get a clear exception and corrupt nothing
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$lock = "'$account->name'";
foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => $emulate, PDO::ATTR_ERRMODE => PDO::ERRMODE_SILENT]);
    $pdo = $pool->get();
    $statement = $pdo->prepare("SELECT ?, GET_LOCK($lock, 30), RELEASE_LOCK($lock)");
    one($admin, "SELECT GET_LOCK($lock, 0)");
    $intrude = function () use ($account, $admin, $lock, $pool, $pdo, $statement) {
        Runtime::until(fn () => $account->connections("state = 'User lock'"));
        $uses = [
            fn () => $pdo->query('SELECT 2'),
            fn () => $statement->execute(['theirs']),
            $pdo->beginTransaction(...),
        ];
        foreach ([...$uses, $statement->nextRowset(...), $statement->closeCursor(...)] as $use) {
            throws(PDOException::class, 'in use by another coroutine', $use);
        }
        throws(PDOException::class, 'while a query runs', fn () => $pool->put($pdo));
        one($admin, "SELECT RELEASE_LOCK($lock)");
    };
    [$row] = Runtime::run(fn () => $statement->execute(['mine']) ? $statement->fetch(PDO::FETCH_NUM) : null, $intrude);
    same([$row, one($pdo, 'SELECT 3')], [['mine', 1, 1], 3]);
    $pool->put($pdo);
}
echo 'ok';
?>
--EXPECT--
ok
