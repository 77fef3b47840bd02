--TEST--
An error with several meanings costs no connection, and a read-only server is still found
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$gtids = ['--gtid-mode=ON', '--enforce-gtid-consistency=ON', '--log-bin=binlog', '--session-track-gtids=OWN_GTID'];
$server = Server::launch('--secure-file-priv=' . temp_dir(), ...Server::isMySql() ? $gtids : ['--log-bin=binlog']);
$account = $server->account();
$account->admin()->exec("GRANT FILE ON *.* TO $account->name; CREATE TABLE t (n INT)");
$pool = $account->pool(3, ['writable' => true, 'reset' => 'auto']);
$pool->warm(3);
$ids = $account->connections();
$signal = fn ($state, $code) => "SIGNAL SQLSTATE '$state' SET MYSQL_ERRNO = $code, MESSAGE_TEXT = 'read-only'";
$statements = [
    ["SELECT 1 INTO OUTFILE '" . temp_dir() . "/out'", 1290], [$signal('HY000', 1290), 1290],
    [$signal('HY000', 1836), 1836], [$signal('08S01', 1158), 1158], [$signal('70100', 1927), 1927],
    [$signal('08S01', 1053), 1053], [$signal('HY000', 4031), 4031], [$signal('HY000', 3169), 3169],
];
foreach ($statements as [$sql, $code]) {
    $pool->with(function (PDO $pdo) use ($sql, $code, $ids) {
        throws(PDOException::class, " $code ", fn () => $pdo->exec($sql));
        same(in_array(id($pdo), $ids), true);
    });
}
// These wait for all return trips.
array_map(id(...), [$pool->get(), $pool->get(), $pool->get()]);
same([$account->connections(), $pool->stats()['created']], [$ids, 3]);

$resets = $pool->stats()['resets'];
$pool->with(fn (PDO $pdo) => $pdo->exec('INSERT INTO t VALUES (1)'));
$pool->transaction(fn (PDO $pdo) => $pdo->exec('DELETE FROM t'));
same($pool->stats()['resets'], $resets, 'a GTID is no change to the session');

$reader = Server::launch();
(new Account($reader, $account->name))->create();
$reader->restartWith('--innodb-read-only');
$dsn = $account->dsn(host: "127.0.0.1:$reader->port,127.0.0.1:$server->port");
same(one((new RustPool($dsn, 1))->get(), 'SELECT @@port'), $reader->port);
same(one((new RustPool($dsn, 1, ['writable' => true]))->get(), 'SELECT @@port'), $server->port);
echo 'ok';
?>
--EXPECT--
ok
