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
$count = function (RustPool $pool, int $try) use ($relay, $reads, $values, $expected) {
    $pdo = $pool->get();
    $relay->roundTrips();
    same($values($pdo->pipeline($reads($try))), $expected);
    // Under TLS the relay cannot tell that the last closes have no reply. With this they count as one.
    $pdo->exec('DO 0');
    return $relay->roundTrips() - 1;
};

// MySQL has no name for a statement that it has yet to prepare, so there only kept ones spare the second wait.
$modes = [
    'emulated' => [[], 1, 1],
    'native' => [[PDO::ATTR_EMULATE_PREPARES => false], 2, Server::isMySql() ? 2 : 1],
    'kept' => [[PDO::ATTR_EMULATE_PREPARES => false, 'reset' => 'auto'], 2, 1],
];
foreach ([['', []], [';ssl_mode=required', []], ['', [PDO::MYSQL_ATTR_COMPRESS => true]]] as [$transport, $shared]) {
    foreach ($modes as $mode => [$options, $cold, $warm]) {
        $pool = new RustPool($account->dsn($relay->port) . $transport, 1, $options + $shared);
        // A busy machine can only add round trips, so the least of a few tries is the true count.
        $least = fn () => min(array_map(fn ($try) => $count($pool, $try), range(1, 3)));
        same([$least(), $least()], [$cold, $warm], "$mode$transport");
        stats_become($pool, ['created' => 1]);
    }
}

// It shares kept statements with prepare(), and its statements can be executed again.
$pool = new RustPool($account->dsn($relay->port), 2, $modes['kept'][0]);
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

$relay->roundTrips();
$mixed = array_map(fn ($n) => ['SELECT COUNT(*) FROM t WHERE id < ?', [['2', '-1'][$n % 2]]], range(0, 29));
same($values($pdo->pipeline($mixed)), array_merge(...array_fill(0, 15, [1, 0])));
same($relay->roundTrips(), 2);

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
