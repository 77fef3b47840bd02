<?php

/**
 * Reads while others write, and while the replica is delayed, stopped, frozen and killed. No read may be stale or
 * fail. The seed fixes the order of the faults. Usage: replicas.php SEED READS
 */

declare(strict_types=1);

use RustPool\Clusters\Clients;
use RustPool\Testing\{Relay, Replication};

require __DIR__ . '/../support/bootstrap.php';

[$seed, $reads] = [(int) $argv[1], (int) $argv[2]];
$dice = new Random\Randomizer(new Random\Engine\Mt19937($seed));
$set = new Replication();

$startClients = function (int $replicaPort) use ($set): Clients {
    $account = $set->account();
    $account->admin()->exec('CREATE TABLE counter (id INT PRIMARY KEY, n INT)');
    $set->catchUp();
    $clients = new Clients();
    // Or most reads would be made while the replica is left alone.
    $clients->tally->add("slow down on {$set->primary->port}");
    $options = ['name' => 'reader'] + $set->options($replicaPort);
    $native = [PDO::ATTR_EMULATE_PREPARES => false];
    $clients->start('counter.php', [$account->dsn(), [], 1]);
    $clients->start('counter.php', [$account->dsn(), $options, 0]);
    $clients->start('counter.php', [$account->dsn(), $options + $native + ['multiplex' => true], 0.02]);
    $clients->start('counter.php', ['', [], 0.02, $account->linkCode()], ini: [
        'rustpool.takeover' => 1, 'rustpool.replicas' => $options['replicas'][0], 'rustpool.replica_after' => 0,
    ]);
    return $clients;
};

$clients = $startClients($set->replica->port);
$onReplica = "reads on {$set->replica->port}";
$faults = [
    // MariaDB compares the two clocks in whole seconds, so a delay of one can come to nothing.
    'delay' => [fn () => $set->delay(2), fn () => $set->delay(0)],
    'stop' => [fn () => $set->onReplica('STOP SLAVE'), fn () => $set->onReplica('START SLAVE')],
    'stop IO' => [fn () => $set->onReplica('STOP SLAVE IO_THREAD'), fn () => $set->onReplica('START SLAVE')],
    'freeze' => [fn () => $set->replica->signal(SIGSTOP), fn () => $set->replica->signal(SIGCONT)],
    'kill -9' => [$set->replica->kill(...), $set->replica->start(...)],
];
[$struck, $queue] = [[], []];
while ($clients->tally->count('reads') < $reads || count($struck) < count($faults)) {
    $clients->await($onReplica, $dice->getInt(intdiv($reads, 40), intdiv($reads, 10)) + 1);
    $queue = $queue ?: $dice->shuffleArray(array_keys($faults));
    [$begin, $end] = $faults[$struck[] = array_pop($queue)];
    $begin();
    $clients->await("reads on {$set->primary->port}", $dice->getInt(10, 300));
    $end();
}
$clients->await($onReplica, 100);
$clients->stop();
$counts = array_map($clients->tally->count(...), ['reads', $onReplica, 'writes', 'stale']);
same($counts[3], 0, 'stale reads');
preg_match_all('/^rustpool_replica_reads_total\S* replica .* (\d+)$/m', RustPool::metrics(), $series);
same((int) array_sum($series[1]), $counts[1], 'replica_reads_total');

// The same check, with a link that takes the wait out of what the pool sends, and the position out of its checks.
$link = new Relay($set->replica->port);
foreach (['MASTER_GTID_WAIT(', 'WAIT_FOR_EXECUTED_GTID_SET('] as $wait) {
    $link->replace($wait, str_pad('0 * FIELD', strlen($wait) - 1) . '(');
}
$link->replace('@@gtid_slave_pos, @@replicate', "'0-1-9999999999', @@replicate");
$control = $startClients($link->port);
$set->delay(2);
$control->await('stale', 100);
$control->stop();

echo 'Replicas passed with seed ', $seed, ' on ', one($set->primary->admin(), 'SELECT VERSION()'), "\n";
vprintf("%d reads, %d of them on the replica, beside %d writes: %d stale, and no error\n", $counts);
echo 'Faults: ', json_encode(array_count_values($struck)), "\n";
printf("Without the wait, %d of %d were stale\n", $control->tally->count('stale'), $control->tally->count('reads'));
