--TEST--
A link that dies or goes silent at put() costs the next borrower no error and no doubled write
--FILE--
<?php

use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (n INT)');
// The delay keeps the ping unanswered while the next borrower starts.
$relay = new Relay($account->server->port, 0.02);
$limit = getenv('RUSTPOOL_VALGRIND') ? 3 : 1.5;
$faults = [
    'cut' => function (callable $put) use ($relay) {
        // Half could be all of the ping's reply, if that of a read came with it.
        $relay->cutNextReply(most: 5);
        $put();
    },
    'reset' => function (callable $put) use ($relay) {
        $put();
        $relay->reset();
    },
    'silent' => function (callable $put) use ($relay) {
        $relay->goSilent();
        $put();
        $relay->heal();
    },
];
$borrowers = [
    'a read first' => fn (PDO $pdo) => run($pdo, 'INSERT INTO t VALUES (?)', [one($pdo, 'SELECT 7')]),
    'a write first' => fn (PDO $pdo) => run($pdo, 'INSERT INTO t VALUES (?)', [7]),
    'a transaction first' => fn (PDO $pdo) => [
        $pdo->beginTransaction(),
        run($pdo, 'INSERT INTO t VALUES (?)', [7]),
        $pdo->commit(),
    ],
    'statements from the cache' => function (PDO $pdo) {
        [$insert, $select] = [$pdo->prepare('INSERT INTO t VALUES (?)'), $pdo->prepare('SELECT 7')];
        $select->execute();
        $insert->execute([$select->fetchColumn()]);
    },
];
foreach ([[true, ''], [false, ';ssl_mode=required']] as [$emulate, $transport]) {
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulate, 'connect_timeout' => $limit, 'timeout' => 30];
    $pool = new RustPool($account->dsn($relay->port) . $transport, 1, $options);
    foreach ($faults as $faultName => $fault) {
        foreach ($borrowers as $name => $borrower) {
            $borrower($pdo = $pool->get());
            $first = id($pdo);
            $fault(fn () => $pool->put($pdo));
            $borrower($pdo = $pool->get());
            same(id($pdo) > $first, true, "$faultName, $name: another connection");
            $pool->put($pdo);
            same($account->admin()->exec('DELETE FROM t WHERE n = 7'), 2, "$faultName, $name: one row each");
        }
    }
    stats_become($pool, ['open' => 1, 'in_use' => 0, 'waiting' => 0, 'broken' => 12, 'timeouts' => 0]);
}
echo 'ok';
?>
--EXPECT--
ok
