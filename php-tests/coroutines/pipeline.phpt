--TEST--
A pipeline suspends only its coroutine, also while it writes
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
$admin->exec("CREATE TABLE t (a CHAR(1)); INSERT INTO t VALUES ('t')");
// More than the sockets hold while the server waits for the table.
$texts = array_map(fn ($n) => str_pad("$n", 100000, '.'), range(1, 150));
$reads = ['SELECT a FROM t', ...array_map(fn ($text) => ['SELECT ?', [$text]], $texts)];
foreach ([true, false] as $emulate) {
    $pdo = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => $emulate])->get();
    $pdo->pipeline(array_slice($reads, 0, 2));
    $admin->exec('LOCK TABLES t WRITE');
    $blocked = fn () => array_map(fn ($it) => $it->fetchColumn(), $pdo->pipeline($reads)) === ['t', ...$texts];
    $release = function () use ($account, $admin, $pdo) {
        Runtime::until(fn () => count($account->connections("state LIKE 'Waiting for table%'")) === 1);
        throws(PDOException::class, 'in use by another coroutine', fn () => $pdo->pipeline(['SELECT 1']));
        return $admin->exec('UNLOCK TABLES');
    };
    same(Runtime::run($blocked, $release), [true, 0]);
}
echo 'ok';
?>
--EXPECT--
ok
