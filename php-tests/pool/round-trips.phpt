--TEST--
With native prepares a warm borrower makes one round trip per query, and a ping afterwards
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

same($commands([], fn ($pdo) => [$select($pdo), $select($pdo)]), [['execute', 'execute'], ['ping']]);
same($commands(['ping_on_return' => false], $select), [['execute'], []]);
same($commands([], $insert), [['query START TRANSACTION', 'execute', 'query COMMIT'], ['query DO LAST_INSERT_ID(0)']]);
$prepare = 'prepare SELECT * FROM t WHERE id = ?';
same($commands(['reset' => 'always'], $select), [['execute'], [
    'reset', "query USE `$account->name`", "query SET NAMES 'utf8mb4'" . (Server::isMySql() ? ' ' : ','),
    'query SET session_track_sy',
    'prepare SELECT * FROM t WH', 'query SELECT @@version, @@',
]]);
same($commands(['statement_cache' => 0], $select), [[$prepare, 'execute'], ['close', 'ping']]);
echo 'ok';
?>
--EXPECT--
ok
