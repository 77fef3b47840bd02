--TEST--
Applications that take turns are foreseen, and any other list costs no more than on a new connection
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$other = $account->addDatabase('b');
$account->admin()->exec("CREATE TABLE t AS SELECT 'own' v; CREATE TABLE $other.t AS SELECT 'other' v");
$relay = new Relay($account->server->port);
$applications = [
    'a' => [["SET time_zone = '+01:00'", 'SET NAMES latin1'], 'own +01:00'],
    'b' => [['SET NAMES utf8mb4', "SET time_zone = '+02:00'"], 'own +02:00'],
    'c' => [["USE $other", "SET time_zone = '+03:00'"], 'other +03:00'],
    '-' => [[], 'own SYSTEM'],
    'l' => [['DO 1', "SET time_zone = '+04:00'"], 'own +04:00'],
];
$pool = new RustPool($account->dsn($relay->port), 1, [PDO::ATTR_EMULATE_PREPARES => false]);
$serve = function (string $order) use ($pool, $relay, $applications): string {
    $costs = '';
    foreach (str_split($order) as $name) {
        [$settings, $expected] = $applications[$name];
        usleep(20000);
        [$pdo] = [$pool->get(), $relay->roundTrips()];
        array_map($pdo->exec(...), $settings);
        same(one($pdo, "SELECT CONCAT(v, ' ', @@time_zone) FROM t"), $expected);
        $costs .= $relay->roundTrips();
        $pool->put($pdo);
    }
    return $costs;
};
foreach (['ab', 'a-', 'abc', 'aab', 'ab-c'] as $cycle) {
    $serve(str_repeat($cycle, 3));
    same($serve(str_repeat($cycle, 2)), str_repeat('1', 2 * strlen($cycle)), $cycle);
}
$serve('aaaaaaaa');
same($serve('b-a'), '321');
// It sends its setting late, so the next one like it needs a clean connection.
$serve('llllllll');
same($serve('ll'), '33');
stats_become($pool, ['created' => 1]);
echo 'ok';
?>
--EXPECT--
ok
