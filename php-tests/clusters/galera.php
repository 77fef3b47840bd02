<?php

// Transfers and reads on three Galera nodes under `balance`, while the cluster loses a node and then its quorum.

declare(strict_types=1);

use RustPool\Clusters\{Clients, Galera};
use RustPool\Soak\Books;
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$cluster = new Galera();
[$first, $second, $third] = $cluster->nodes;
$account = $first->account();
$books = new Books($account);
$account->admin()->exec('CREATE TABLE counter (id INT PRIMARY KEY, n INT)');
$account->admin()->exec('CREATE FUNCTION own_port() RETURNS INT NO SQL RETURN @@port');
$account->admin()->exec('CREATE VIEW here AS SELECT own_port() port');
$on = function (Server $node) use ($account): PDO {
    $admin = (new Account($node, 'mysql'))->admin();
    $admin->exec("SET wsrep_sync_wait = 15; USE $account->name");
    return $admin;
};
array_map(fn (Server $node) => one($on($node), 'SELECT port FROM here'), $cluster->nodes);
$dsn = $account->dsn(host: implode(',', array_map(fn (Server $node) => "127.0.0.1:$node->port", $cluster->nodes)));

$clients = new Clients();
$options = ['balance' => true, 'init' => 'SET wsrep_sync_wait = 1, innodb_lock_wait_timeout = 1'];
foreach ([true, false, true] as $emulates) {
    $env = ['DSN' => $dsn, 'RELAY_PORT' => "$first->port", 'EXPECTS_ERRORS' => '1'];
    $clients->start('teller.php', [$emulates, $options], $env);
}
$counting = ['name' => 'counter', 'max_lifetime' => 0.3, 'timeout' => 2] + $options;
$native = [PDO::ATTR_EMULATE_PREPARES => false];
foreach ([[1, []], [0, []], [0.1, $native + ['multiplex' => true]]] as [$writeShare, $more]) {
    $clients->start('counter.php', [$dsn, $more + $counting, $writeShare], ['EXPECTS_ERRORS' => '1']);
}
array_map(fn (Server $node) => $clients->tally->add("slow down on $node->port"), $cluster->nodes);
$worksOn = function (Server ...$nodes) use ($clients): void {
    array_map(fn (Server $node) => $clients->await("reads on $node->port", 100), $nodes);
    $clients->await('committed', 200);
};
$worksOn(...$cluster->nodes);

// This connection has no end of its own, so only the node's answers can move it.
$steady = new RustPool($account->dsn(host: "127.0.0.1:$second->port,127.0.0.1:$first->port"), 1, ['name' => 'steady']);
$port = fn () => attempt(fn () => one($steady->get(), 'SELECT port FROM here'));
same($port(), $second->port);
Galera::isolate($second);
$clients->awaitThat(fn () => Galera::status($second, 'ready') === 'OFF', 'the node to find itself alone');
$worksOn($first, $third);
$port();
same($port(), $first->port, 'after one 1047 at most');
same(metric('closed_total{pool="steady",reason="not_ready"}'), 1.0);
Galera::isolate($second, false);
$cluster->awaitAll();
$worksOn(...$cluster->nodes);

$third->kill();
$worksOn($first, $second);

Galera::isolate($second);
$clients->awaitThat(fn () => Galera::status($first, 'cluster_status') === 'non-Primary', 'the quorum to be lost');
$clients->await('failed', 10);
$committed = $clients->tally->count('committed');
$clients->await('failed', 30);
same($clients->tally->count('committed'), $committed, 'commits without a quorum');
Galera::isolate($second, false);
$worksOn($first, $second);

$third->start();
$cluster->awaitAll();
$worksOn(...$cluster->nodes);
$clients->stop();

$checksum = fn (Server $node) => $on($node)->query('SELECT (SELECT SUM(id * balance) FROM accounts), COUNT(*),
    SUM(CRC32(CONCAT_WS(",", token, source, target, amount))) FROM ledger')->fetch();
same(array_map($checksum, [$second, $third]), array_fill(0, 2, $checksum($first)), 'the nodes agree');
$books->check($outcomes = $clients->outcomes());
same($clients->tally->count('stale'), 0, 'stale reads');

// The same check without wsrep_sync_wait. A node that has stopped applying makes sure that there is something to find.
$before = $clients->tally;
$account->admin()->exec('DELETE FROM counter');
$control = new Clients();
$control->start('counter.php', [$account->dsn($first->port), [], 1]);
$control->start('counter.php', [$account->dsn($second->port), [], 0]);
$control->await('reads', 100);
($locker = $on($second))->exec('FLUSH TABLES WITH READ LOCK');
$control->await('stale', 100);
$locker->exec('UNLOCK TABLES');
$control->stop();

echo 'Galera passed on ', one($first->admin(), "SELECT CONCAT(VERSION(), ', ', @@wsrep_patch_version)"), "\n";
echo 'Transfers: ', json_encode(array_count_values($outcomes)), "\n";
printf("%d reads beside %d writes, and none stale\n", $before->count('reads'), $before->count('writes'));
printf("Without wsrep_sync_wait, %d of %d were\n", $control->tally->count('stale'), $control->tally->count('reads'));
