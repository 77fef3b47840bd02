--TEST--
Slow plain reads of a free session go to a replica, for one more round trip, and each server is counted by itself
--FILE--
<?php
use RustPool\Testing\{Account, Relay, Replication, Worker};

require __DIR__ . '/../support/bootstrap.php';

$set = new Replication();
[$primary, $replica] = [$set->primary->port, $set->replica->port];
$account = $set->account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT); INSERT INTO t VALUES ()');
$set->catchUp();
$here = fn (PDO $pdo) => fn () => [one($pdo, 'SELECT port FROM here')];

$pool = $account->pool(1, ['replica_after' => 0.3] + $set->options());
$pdo = $pool->get();
$sleep = fn (float $seconds) => one($pdo, "SELECT port, SLEEP($seconds) FROM here");
same([$sleep(0), $sleep(0), $sleep(0.4)], [$primary, $primary, $primary]);
$set->served(fn () => [$sleep(0.4)]);
same($here($pdo)(), [$primary], 'another statement');
becomes(fn () => $sleep(0), $primary);

$pool = $account->pool(1, $set->options());
$stays = [
    ', @@hostname', ', UUID()', ', CURRENT_USER', ', LAST_INSERT_ID()', ', FOUND_ROWS()', ', CONNECTION_ID()', ', @a',
    ", IS_FREE_LOCK('a')", ', own_port()', ', (SELECT COUNT(*) FROM information_schema.engines)',
    ', (SELECT 1 FROM t FOR UPDATE)',
];
foreach ($stays as $columns) {
    $pool->with(function (PDO $pdo) use ($set, $here, $columns, $primary) {
        $set->served($here($pdo));
        same(one($pdo, "SELECT port $columns FROM here"), $primary, $columns);
    });
}
$states = [
    'BEGIN' => 'COMMIT',
    'SET autocommit = 0' => 'SET autocommit = 1',
    "DO GET_LOCK('a', 0)" => null,
    'CREATE TEMPORARY TABLE t (id INT)' => null,
    'SET sql_auto_is_null = 1' => null,
    'SET timestamp = 1' => null,
    'SET @mode = @@sql_mode' => null,
    'SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED' => null,
    'USE information_schema' => null,
];
foreach ($states as $begin => $end) {
    $pool->with(function (PDO $pdo) use ($set, $here, $account, $begin, $end, $primary) {
        $set->served($here($pdo));
        $pdo->exec($begin);
        same(one($pdo, "SELECT port `$begin` FROM $account->name.here"), $primary, $begin);
        if ($end !== null) {
            $pdo->exec('COMMIT');
            $pdo->exec($end);
            $set->served($here($pdo));
        }
    });
}
$pdo = $pool->get();
$set->served($here($pdo));
same($here($pool->dedicated())(), [$primary]);
$pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
same($here($pdo)(), [$primary], 'unbuffered');

$links = [new Relay($primary), new Relay($replica)];
foreach ([true, false] as $emulates) {
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulates] + $set->options($links[1]->port);
    $pdo = (new RustPool($account->dsn($links[0]->port), 1, $options))->get();
    $statement = $pdo->prepare('SELECT port FROM here WHERE ? <> \'\'');
    $trips = fn () => array_map(fn (Relay $link) => $link->roundTrips(), $links);
    $read = fn () => [$trips(), $statement->execute(['é']), [$statement->fetchColumn(), ...$trips()]][2];
    $set->served($read);
    same($set->served($read), [1, 1], 'round trips');
}

// Tasks that wait for a replica at the same time each get their own row.
$pool = $account->pool(3, $set->options());
$task = fn (int $n) => fn (PDO $pdo) => run($pdo, 'SELECT port, ?, SLEEP(0.02) FROM here', ["$n"])->fetch();
eventually(function () use ($pool, $task, $replica) {
    $rows = $pool->parallel(array_map($task, range(11, 19)));
    same(array_map('intval', array_column($rows, 1)), range(11, 19));
    return array_column($rows, 0) === array_fill(0, 9, $replica);
}, 60);

ini_set('rustpool.per_host', "127.0.0.1:$primary?takeover=1&replica_after=0&replicas=127.0.0.1:$replica,127.0.0.1");
$set->served($here(new PDO($account->dsn())));

$options = ['name' => $account->name, 'host_max' => 1] + $set->options();
$name = "$account->name replica 127.0.0.1:$replica";
$lone = $set->account();
$workers = array_map(fn () => new Worker($lone, 1, ['multiplex' => true] + $options), [1, 2]);
foreach ([...$workers, ...$workers] as $worker) {
    $set->served(fn () => [$worker->run('one($pool->get(), "SELECT port FROM here")')]);
}
$onReplica = new Account($set->replica, $lone->name);
becomes(fn () => [count($lone->connections()), count($onReplica->connections())], [1, 1]);
becomes(fn () => [count(listed($account->name)), count(listed($name))], [1, 1]);
same(metric("replica_reads_total{pool=\"$name\"}"), 4.0);
same(metric("replica_reads_total{pool=\"$account->name\"}"), 0.0);
same(array_sum(array_map(fn ($worker) => $worker->run('$pool->stats()["replica_reads"]'), $workers)), 4);
echo 'ok';
?>
--EXPECT--
ok
