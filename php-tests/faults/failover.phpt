--TEST--
Writes resume on a promoted replica, with no restart
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$flags = ['--log-bin=binlog', ...(Server::isMySql() ? ['--log-bin-trust-function-creators=1'] : [])];
[$primary, $replica] = [Server::launch(...$flags), Server::launch(...$flags)];
$primary->admin()->exec("CREATE USER copier IDENTIFIED BY 'x'; GRANT REPLICATION SLAVE ON *.* TO copier");
$replica->admin()->exec((Server::isMySql()
    ? "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = $primary->port, SOURCE_USER = 'copier',
        SOURCE_PASSWORD = 'x', GET_SOURCE_PUBLIC_KEY = 1"
    : "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = $primary->port, MASTER_USER = 'copier',
        MASTER_PASSWORD = 'x'") . '; START REPLICA; SET GLOBAL read_only = 1');
$account = $primary->account();
$account->admin()->exec('CREATE TABLE t (port INT)');
$copied = fn () => attempt(fn () => one($replica->admin(), "SELECT COUNT(*) FROM $account->name.t"));
eventually(fn () => $copied() === 0);

$dsn = $account->dsn(host: "127.0.0.1:$replica->port,127.0.0.1:$primary->port");
$pool = new RustPool($dsn, 3, ['writable' => true]);
$quiet = new RustPool($dsn, 1, ['writable' => true, 'keepalive' => 0.05, 'min_idle' => 1]);
$write = fn () => $pool->with(function (PDO $pdo) {
    $port = one($pdo, 'SELECT @@port');
    $pdo->exec("INSERT INTO t VALUES ($port)");
    return $port;
});
$pool->warm(3);
same($write(), $primary->port);
eventually(fn () => $copied() === 1);

$primary->admin()->exec('SET GLOBAL read_only = 1');
throws(PDOException::class, '1290', $write);
throws(PDOException::class, '[1290] The server is read-only', $write);
$replica->admin()->exec('STOP REPLICA; SET GLOBAL read_only = 0');
same([$write(), $copied()], [$replica->port, 2]);
eventually(fn () => count((new Account($replica, $account->name))->connections()) === 2, 60);
same(one($quiet->get(), 'SELECT @@port'), $replica->port, 'an idle pool follows by its keepalive');

$replica->kill();
$primary->admin()->exec('SET GLOBAL read_only = 0');
same($write(), $primary->port, 'after a crash');

$plain = $account->pool(1);
$id = $plain->with(id(...));
$primary->admin()->exec('SET GLOBAL read_only = 1');
throws(PDOException::class, '1290', fn () => $plain->with(fn ($pdo) => $pdo->exec('DELETE FROM t')));
same($plain->with(id(...)) === $id, false, 'discarded without writable too');
echo 'ok';
?>
--EXPECT--
ok
