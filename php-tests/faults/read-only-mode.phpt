--TEST--
Writes leave a former primary that answers 1792, and a borrower's own read-only transaction costs no connection
--FILE--
<?php
use RustPool\Testing\{Account, Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$accounts = [$old = Server::launch()->account(), new Account(Server::shared(), $old->name)];
$accounts[1]->create();
array_map(fn (Account $account) => $account->admin()->exec('CREATE TABLE t (n INT)'), $accounts);
[$oldPort, $newPort] = array_map(fn (Account $account) => $account->server->port, $accounts);
$write = fn (RustPool $pool) => $pool->with(function (PDO $pdo) {
    $pdo->exec('DELETE FROM t');
    return one($pdo, 'SELECT @@port');
});

$name = new Relay($oldPort);
$pools = [
    'a name' => new RustPool($old->dsn($name->port), 1),
    'hosts' => new RustPool($old->dsn(host: "127.0.0.1:$oldPort,127.0.0.1:$newPort"), 3, ['writable' => true]),
];
$pools['hosts']->warm(3);
foreach ($pools as $pool) {
    $pool->with(function (PDO $pdo) {
        $pdo->exec('SET SESSION TRANSACTION READ ONLY');
        throws(PDOException::class, '1792', fn () => $pdo->exec('DELETE FROM t'));
    });
    $created = $pool->stats()['created'];
    same([$write($pool), $pool->stats()['created']], [$oldPort, $created]);
}

$old->admin()->exec('SET GLOBAL TRANSACTION READ ONLY');
$name->pointAt($newPort);
foreach ($pools as $kind => $pool) {
    // A connection takes the global mode at its next reset.
    $failures = 0;
    eventually(function () use ($write, $pool, $newPort, &$failures) {
        $outcome = attempt(fn () => $write($pool));
        $failures += (int) ($outcome instanceof PDOException);
        return $outcome === $newPort;
    });
    same($failures <= 1, true, "$kind: $failures failures");
}
echo 'ok';
?>
--EXPECT--
ok
