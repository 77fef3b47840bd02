--TEST--
In a warm request an application's preamble costs no round trip, no pin and no login
--FILE--
<?php
use RustPool\Testing\{Preambles, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (n INT); INSERT INTO t VALUES (7)');
$relay = new Relay($account->server->port);
$number = 0;
foreach (Preambles::all($account->name) as $name => $preamble) {
    $dsn = $account->dsn($relay->port);
    $dsn = Preambles::hasDatabase($preamble) ? $dsn : str_replace("dbname=$account->name;", '', $dsn);
    foreach ([[true, false], [true, true], [false, false], [false, true]] as [$emulate, $multiplex]) {
        $options = [PDO::ATTR_EMULATE_PREPARES => $emulate, 'multiplex' => $multiplex, 'timeout' => 60 + $number++];
        $pool = new RustPool($dsn, 1, $options);
        $request = function () use ($pool, $relay, $preamble, $multiplex, $name): int {
            $pdo = $pool->get();
            // Under multiplex this has the pool read its return trip.
            $pdo->getAttribute(PDO::ATTR_SERVER_INFO);
            $relay->roundTrips();
            foreach ($preamble as $statement) {
                Preambles::send($pdo, [$statement]);
                same($pool->stats()['in_use'], (int) !$multiplex, "$name is pinned");
            }
            same(run($pdo, 'SELECT /*! STRAIGHT_JOIN */ n FROM t')->fetchColumn(), 7);
            return $relay->roundTrips();
        };
        array_map($request, [1, 2, 3]);
        $resets = $pool->stats()['resets'];
        // A machine that stalls can only add to a count.
        same(min(array_map($request, [1, 2, 3])), 1, "$name, " . json_encode($options));
        same($pool->stats()['created'], 1, $name);
        $multiplex && $name !== 'many' && same($pool->stats()['resets'], $resets, "resets of $name");
        $pool->drain();
    }
}
echo 'ok';
?>
--EXPECT--
ok
