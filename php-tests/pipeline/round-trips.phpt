--TEST--
A pipeline waits once, and once more for all that is not prepared
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)');
$relay = new Relay($account->server->port, 0.05);
$values = fn (array $statements) => array_map(fn ($it) => $it->fetchColumn(), $statements);
$reads = fn (int $try) => array_map(
    fn ($n) => ["SELECT id + $try - $try + " . $n % 4 . ' FROM t WHERE id = ?', [$n % 3 + 1]],
    range(0, 11),
);
$expected = array_map(fn ($n) => $n % 4 + $n % 3 + 1, range(0, 11));
// It follows the last return's ping.
$count = function (RustPool $pool, int $try) use ($relay, $reads, $values, $expected) {
    id($pdo = $pool->get());
    $relay->roundTrips();
    $pool->put($pdo);
    same($values(($pdo = $pool->get())->pipeline($reads($try))), $expected);
    return $relay->roundTrips();
};

foreach ([['', []], [';ssl_mode=required', []], ['', [PDO::MYSQL_ATTR_COMPRESS => true]]] as [$transport, $options]) {
    foreach (['emulated' => [true, 1], 'native' => [false, 2]] as $mode => [$emulate, $cold]) {
        $options[PDO::ATTR_EMULATE_PREPARES] = $emulate;
        $pool = new RustPool($account->dsn($relay->port) . $transport, 1, $options);
        // A busy machine can only add round trips, so the least of a few tries is the true count.
        $least = fn () => min(array_map(fn ($try) => $count($pool, $try), range(1, 3)));
        same([$least(), $least()], [$cold, 1], "$mode$transport");
    }
    stats_become($pool, ['created' => 1, 'resets' => 0, 'statement_cache_misses' => 3 * 4 + 1]);
}

// It shares the statement cache with prepare(), and its statements can be executed again.
$pool = new RustPool($account->dsn($relay->port), 2, [PDO::ATTR_EMULATE_PREPARES => false]);
run($pdo = $pool->get(), 'SELECT id FROM t WHERE id > ?', [0]);
$relay->commands();
[$kept, $new] = $pdo->pipeline([
    ['SELECT id FROM t WHERE id > ?', [1]],
    ['SELECT -id FROM t WHERE id = :id', ['id' => 1]],
]);
$new->execute(['id' => 2]);
$kept->execute();
same($values([$kept, $new]), [2, -2]);
same($relay->commands(), ['prepare SELECT -id FROM t WHERE id = ?', 'execute', 'execute', 'execute', 'execute']);
throws(PDOException::class, 'HY093', fn () => $kept->execute([1, 2]));

// MySQL needs a statement for each kind of value.
$relay->roundTrips();
$mixed = array_map(fn ($n) => ['SELECT COUNT(*) FROM t WHERE id < ?', [['2', '-1'][$n % 2]]], range(0, 29));
same(count($pdo->pipeline($mixed)), 30);
same($relay->roundTrips(), Server::isMySql() ? 3 : 2);

$proxy = new Relay($account->server->port, 0.002);
$proxy->playProxySql();
foreach ([true, false] as $emulate) {
    $pool = new RustPool($account->dsn($proxy->port), 1, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $one = fn () => $pool->with(fn ($pdo) => $values($pdo->pipeline($reads(0))));
    same([$one(), $one()], [$expected, $expected], 'one at a time for a proxy that needs it');
}
echo 'ok';
?>
--EXPECT--
ok
