--TEST--
With balance new connections spread over the hosts, and again once one has come back
--FILE--
<?php
use RustPool\Testing\{Account, Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$second = new Account(Server::launch(), $account->name);
$second->create();
$ports = [$account->server->port, $second->server->port];
$dsn = $account->dsn(host: "127.0.0.1:$ports[0],127.0.0.1:$ports[1]");
$spread = function (RustPool $pool) use ($ports): array {
    $pool->drain();
    $held = array_map(fn () => $pool->get(), range(1, 8));
    $counts = array_count_values(array_map(fn (PDO $pdo) => one($pdo, 'SELECT @@port'), $held));
    return [$counts[$ports[0]] ?? 0, $counts[$ports[1]] ?? 0];
};
same($spread(new RustPool($dsn, 8)), [8, 0]);
$pool = new RustPool($dsn, 8, ['balance' => true]);
same($spread($pool), [4, 4]);
$second->server->kill();
same($spread($pool), [8, 0]);
$second->server->start();
becomes(fn () => $spread($pool), [4, 4]);

// A session gets back to its server at once, although that has just refused a login.
$pool = new RustPool($dsn, 1, ['balance' => true, 'multiplex' => true]);
$pdo = $pool->get();
$own = one($pdo, 'SELECT @@port') === $ports[0] ? $account : $second;
$own->admin()->exec("ALTER USER $own->name ACCOUNT LOCK");
foreach (range(1, 2) as $turn) {
    $pool->drain();
    one($pool->get(), 'SELECT @@port');
}
$own->admin()->exec("ALTER USER $own->name ACCOUNT UNLOCK");
same(one($pdo, 'SELECT @@port'), $own->server->port);

// Workers with one connection each start with different hosts.
$seen = [];
eventually(function () use ($account, $dsn, &$seen) {
    $worker = new Worker($account, 1, ['balance' => true], env: ['DSN' => $dsn]);
    $seen[$worker->run('one($pool->get(), "SELECT @@port")')] = true;
    return count($seen) === 2;
}, 60);

// A silent host costs one login its wait, and is then passed over.
[$listener, $silent] = silent_listener();
$dsn = $account->dsn(host: "127.0.0.1:$ports[0],127.0.0.1:$silent");
same($spread(new RustPool($dsn, 8, ['balance' => true, 'connect_timeout' => 4, 'timeout' => 30])), [8, 0]);
for ($tries = 0; @stream_socket_accept($listener, 0); $tries++);
same($tries, 1);
echo 'ok';
?>
--EXPECT--
ok
