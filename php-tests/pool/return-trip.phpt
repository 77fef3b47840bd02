--TEST--
The return trip costs the next borrower no round trip, over TLS and compression too
--FILE--
<?php

use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
$relay = new Relay($account->server->port, 0.05);
$read = fn (PDO $pdo) => same(run($pdo, 'SELECT id FROM t WHERE id = ?', [1])->fetchColumn(), 1);

// A busy machine can only add round trips, so the least of a few tries is the true count.
$count = function (RustPool $pool, int $pause) use ($read, $relay) {
    $pool->with($read);
    usleep($pause);
    $relay->roundTrips();
    $read($pdo = $pool->get());
    return $relay->roundTrips();
};
$afterPause = fn (RustPool $pool, int $pause, int $tries)
    => min(array_map(fn () => $count($pool, $pause), range(1, $tries)));

foreach ([['', false], [';ssl_mode=required', false], ['', true]] as [$transport, $compress]) {
    foreach (['always', 'auto'] as $reset) {
        $options = [PDO::ATTR_EMULATE_PREPARES => false, PDO::MYSQL_ATTR_COMPRESS => $compress, 'reset' => $reset];
        $pool = new RustPool($account->dsn($relay->port) . $transport, 1, $options);
        same($afterPause($pool, 150000, 3), 1, "$reset$transport");
        same($afterPause($pool, 1100000, 1), $reset === 'always' ? 2 : 1, "no longer fresh, $reset$transport");
        stats_become($pool, ['created' => 1, 'statement_cache_misses' => 1]);
    }
}
echo 'ok';
?>
--EXPECT--
ok
