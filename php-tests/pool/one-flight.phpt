--TEST--
A native query whose description is remembered is one round trip, and an idle connection holds no statement
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)');
$relay = new Relay($server->port);
$pool = new RustPool($account->dsn($relay->port), 1, [PDO::ATTR_EMULATE_PREPARES => false]);
$sql = 'SELECT id FROM t WHERE id = ?';
same(run($pool->get(), $sql, [1])->fetchColumn(), 1);
foreach ([1, 2, 3] as $borrower) {
    $pdo = $pool->get();
    // This one may have to wait for a connection that is no longer fresh to be set up again.
    $first = run($pdo, $sql, [1]);
    [$relay->commands(), $relay->roundTrips()];
    $second = $pdo->prepare($sql);
    same($relay->commands(), [], 'prepare() asks nothing');
    $second->execute([2]);
    same([$relay->commands(), $relay->roundTrips()], [["prepare $sql", 'execute'], 1]);
    same([$first->fetchColumn(), $second->fetchColumn()], [1, 2]);
    unset($first, $second, $pdo);
    becomes(fn () => server_status($admin, 'Prepared_stmt_count'), 0);
}

// So is a borrower's first query, borrow included, whenever it comes within a second of the last return.
eventually(function () use ($pool, $relay, $sql) {
    $relay->roundTrips();
    $statement = run($pool->get(), $sql, [1]);
    return $relay->roundTrips() === 1 && $statement->fetchColumn() === 1;
});
stats_become($pool, ['created' => 1, 'idle' => 1]);
echo 'ok';
?>
--EXPECT--
ok
