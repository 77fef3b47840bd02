--TEST--
A warm borrower sends its own commands, and its return trip is as small as it can be
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)');
$relay = new Relay($account->server->port);
$commands = function (array $options, callable $work) use ($account, $relay) {
    $pool = new RustPool($account->dsn($relay->port), 1, $options + [PDO::ATTR_EMULATE_PREPARES => false]);
    $pool->with($work);
    $pdo = $pool->get();
    $relay->commands();
    $work($pdo);
    $before = $relay->commands();
    $pool->put($pdo);
    $pdo = $pool->get();
    return [$before, array_map(fn ($command) => substr($command, 0, 26), $relay->commands())];
};
$select = fn (PDO $pdo) => run($pdo, 'SELECT * FROM t WHERE id = :id', ['id' => 1]);
$insert = function (PDO $pdo) {
    $pdo->beginTransaction();
    run($pdo, 'INSERT INTO t VALUES (?)', [null]);
    $pdo->commit();
};

$auto = ['reset' => 'auto'];
same($commands($auto, $select), [['execute'], ['ping']]);
same($commands($auto + ['ping_on_return' => false], $select), [['execute'], []]);
$transaction = ['query START TRANSACTION', 'execute', 'query COMMIT'];
same($commands($auto, $insert), [$transaction, ['query DO LAST_INSERT_ID(0)']]);
$prepare = 'prepare SELECT * FROM t WHERE id = ?';
same($commands($auto + ['statement_cache' => 0], $select), [[$prepare, 'execute'], ['close', 'ping']]);

// A few times a second the return trip also reads the server's settings. MySQL's reset loses the character set.
$least = Server::isMySql() ? ['reset', "query SET NAMES 'utf8mb4' "] : ['reset'];
eventually(fn () => $commands([], $select) === [[$prepare, 'execute'], $least]);
echo 'ok';
?>
--EXPECT--
ok
