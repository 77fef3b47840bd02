--TEST--
A connection that coroutines keep busy is still pinged at each return, and its death costs nobody anything
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Relay, Runtime};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (n INT)');
$relay = new Relay($account->server->port, 0.002);
$limit = getenv('RUSTPOOL_VALGRIND') ? 5 : 1;
$pool = new RustPool($account->dsn($relay->port), 1, ['connect_timeout' => $limit]);
$rush = fn () => array_map(fn () => $pool->with(id(...)), range(1, 40))[39];

[$first] = Runtime::run($rush);
$pings = 0;
becomes(function () use ($relay, &$pings) {
    return $pings += count(array_keys($relay->commands(), 'ping'));
}, 40);

Runtime::run(function () use ($pool, $relay, $rush, $first, $limit) {
    // A borrower that is slow to begin does not find the ping overdue.
    $rush();
    $pdo = $pool->get();
    usleep((int) ($limit * 1.1e6));
    same(id($pdo), $first);
    $pool->put($pdo);

    foreach (['INSERT INTO t VALUES (1)', 'SELECT 1'] as $sql) {
        $before = $rush();
        $relay->reset();
        same($pool->with(fn (PDO $pdo) => [$pdo->query($sql)->rowCount(), id($pdo) > $before]), [1, true]);
    }
});
same(one($account->admin(), 'SELECT COUNT(*) FROM t'), 1);
echo 'ok';
?>
--EXPECT--
ok
