--TEST--
A query past read_timeout is stopped on the server, and no framework would run it again
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account('WITH MAX_USER_CONNECTIONS 2');
$account->admin()->exec('CREATE TABLE t (n INT)');
$pool = $account->pool(1, ['read_timeout' => getenv('RUSTPOOL_VALGRIND') ? 3 : 0.3]);
$pdo = $pool->get();
$id = id($pdo);
// Unlike SLEEP, BENCHMARK does not notice that its client has gone.
$late = throws(PDOException::class, 'read_timeout', fn () => $pdo->exec('DO BENCHMARK(1e11, SHA2(RAND(), 256))'));
eventually(fn () => !in_array($id, $account->connections()));

$pdo = $pool->get();
same(id($pdo) > $id, true);
foreach ([$late, throws(RustPool\TimeoutException::class, '', fn () => $pool->get(0))] as $error) {
    foreach (['gone away', 'Lost connection', 'Error while sending', 'reset by peer', 'timed out'] as $retried) {
        lacks($error->getMessage(), $retried);
    }
}
echo 'ok';
?>
--EXPECT--
ok
