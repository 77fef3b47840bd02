--TEST--
Preambles that differ or change are right, cost no more than with no pool, and shorten no idle connection's life
--FILE--
<?php
use RustPool\Testing\{Preambles, Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$random = new Random\Randomizer(new Random\Engine\Mt19937(24));
$state = "SELECT CONCAT_WS(' ', @@sql_mode, @@time_zone, @@collation_connection, @@wait_timeout, @request, DATABASE())";
// Gives what the borrower has seen, and the round trips after its borrow.
$serve = function (PDO $pdo, array $preamble) use ($relay, $state): array {
    $pdo->getAttribute(PDO::ATTR_SERVER_INFO);
    $relay->roundTrips();
    return [[Preambles::send($pdo, $preamble), one($pdo, "$state FROM (SELECT 1) t")], $relay->roundTrips()];
};
foreach ([false, true] as $multiplex) {
    $pool = new RustPool($account->dsn($relay->port), 1, ['multiplex' => $multiplex]);
    $cost = function (array $preamble) use ($account, $pool, $serve): int {
        [$seen, $roundTrips] = $pool->with(fn (PDO $pdo) => $serve($pdo, $preamble));
        same($seen, $serve($account->pool()->dedicated(), $preamble)[0]);
        return $roundTrips;
    };
    $names = 'SET NAMES utf8';
    $costs = array_map(fn (int $id) => $cost([$names, "SET @request = 'r$id'", "SET sql_mode = ''"]), range(1, 6));
    same(min($costs), 3, 'the part before the value is free');
    $commented = fn (int $id) => ["$names /*trace='$id%27\\'*/", "/* $id */ SET @request = 1"];
    $costs = array_map(fn (int $id) => $cost($commented($id)), range(1, 9));
    same(min($costs), 1, 'a comment that changes makes no difference');

    $all = array_values([...Preambles::all($account->name), []]);
    foreach (range(1, 60) as $round) {
        $preamble = $all[$random->getInt(0, count($all) - 1)];
        // With no pool: a login, each setting, and the query.
        same($cost($preamble) <= 1 + count($preamble) + 1, true, json_encode($preamble));
    }
    same($pool->stats()['created'], 1);

    $short = [$names, 'SET wait_timeout = 1'];
    same(min(array_map(fn () => $cost($short), range(1, 9))), 2);
    $id = $pool->with(fn (PDO $pdo) => [Preambles::send($pdo, $short), id($pdo)][1]);
    usleep(1_500_000);
    same($pool->with(id(...)), $id, 'it has outlived the timeout');
}

// Where a connection cannot be reset, it is replaced between the requests.
$server = Server::launch('--init-connect=DO 1');
$pool = $server->account()->pool(1, ['reset' => 'auto', 'timeout' => 60]);
$readZone = 'SELECT @@time_zone FROM (SELECT 1) t';
$zone = fn (string $zone) => $pool->with(fn (PDO $pdo) => [
    Preambles::send($pdo, ['SET NAMES latin1', "SET time_zone = '$zone'"]),
    one($pdo, $readZone),
][1]);
foreach (range(1, 6) as $hour) {
    same($zone("+0$hour:00"), "+0$hour:00");
}
stats_become($pool, ['created' => 7, 'idle' => 1]);
array_map($zone, array_fill(0, 4, '+01:00'));
$created = $pool->stats()['created'];
throws(PDOException::class, '1298', fn () => $zone('Mars/Tharsis'));
same($pool->stats()['created'] <= $created + 2, true, 'a setting that fails');

// A kept reply does not outlast this process's own change of the server.
$pool = ($account = Server::launch()->account())->pool(1);
$default = fn (PDO $pdo) => [$pdo->exec('SET time_zone = DEFAULT'), one($pdo, $readZone)][1];
array_map(fn () => $pool->with($default), range(1, 3));
$pdo = $pool->get();
$account->admin()->exec("SET GLOBAL time_zone = '+05:00'");
same($default($pdo), '+05:00');

// A value that was quoted under one global mode is run ahead under another, and stays a value.
$account->admin()->exec('CREATE TABLE t (n INT); INSERT INTO t VALUES (1)');
$value = "'; DELETE FROM t; -- ";
$echo = fn (PDO $pdo) => [run($pdo, 'SET @a = ?', [$value]), one($pdo, 'SELECT @a FROM t')][1];
$pool->put($pdo);
foreach (['', 'NO_BACKSLASH_ESCAPES', ''] as $mode) {
    $account->admin()->exec("SET GLOBAL sql_mode = '$mode'");
    same(array_map(fn () => $pool->with($echo), range(1, 4)), array_fill(0, 4, $value));
}
echo 'ok';
?>
--EXPECT--
ok
