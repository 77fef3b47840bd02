--TEST--
A statement that may have run is never sent again
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (n INT)');
$relay = new Relay($account->server->port);
foreach ([true, false] as $emulate) {
    $pool = new RustPool($account->dsn($relay->port), 1, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $insert = fn () => $pool->transaction(function (PDO $pdo) use ($relay) {
        $pdo->prepare('INSERT INTO t VALUES (1)')->execute();
        $relay->cutNextReply();
    }, 5);
    throws(PDOException::class, 'SQLSTATE[HY000]: General error: 2006 MySQL server has gone away', $insert);
    same($account->admin()->exec('DELETE FROM t'), 1, 'committed once');
}
echo 'ok';
?>
--EXPECT--
ok
