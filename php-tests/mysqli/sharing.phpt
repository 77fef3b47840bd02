--TEST--
mysqli links get the free preamble, multiplex, host_max, the metrics, and a timeout as an error
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\{Relay, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, s LONGTEXT)');
ini_set('rustpool.name', $name = $account->name);

$relay = new Relay($account->server->port);
$likeWordPress = function () use ($account, $relay) {
    $link = $account->link(port: $relay->port, database: null);
    $link->set_charset('utf8mb4');
    $link->query("SET NAMES 'utf8mb4' COLLATE 'utf8mb4_unicode_520_ci'");
    $modes = one($link, 'SELECT @@SESSION.sql_mode');
    $link->query("SET SESSION sql_mode='NO_ENGINE_SUBSTITUTION'");
    $link->select_db($account->name);
    return [$link, $modes];
};
// A slow machine may let a connection grow stale in any one round.
eventually(function () use ($likeWordPress, $relay, $account) {
    usleep(20_000);
    $relay->commands();
    [$link, $modes] = $likeWordPress();
    same($modes, one($account->admin(), 'SELECT @@global.sql_mode'));
    $shown = one($link, 'SELECT CONCAT(@@sql_mode, DATABASE(), COUNT(*)) FROM t');
    same($shown, "NO_ENGINE_SUBSTITUTION{$account->name}0");
    return count($relay->commands()) === 1;
});

array_map(ini_set(...), ['rustpool.multiplex', 'rustpool.max', 'rustpool.timeout'], ['1', '1', '0.2']);
ini_set('rustpool.name', $name = "$name shared");
eventually(fn () => attempt($account->link(...)) instanceof mysqli);
[$first, $second] = [$account->link(), $account->link()];
$first->query("SET time_zone = '+03:00'");
$insert = $first->prepare('INSERT INTO t (s) VALUES (?)');
foreach ([1, 2] as $id) {
    $insert->execute(["row $id"]);
    same(one($second, 'SELECT CONCAT(LAST_INSERT_ID(), @@time_zone)'), '0SYSTEM');
    same([$insert->insert_id, one($first, 'SELECT CONCAT(LAST_INSERT_ID(), @@time_zone)')], [$id, "$id+03:00"]);
}

$select = $first->prepare('SELECT id FROM t');
$select->attr_set(MYSQLI_STMT_ATTR_CURSOR_TYPE, MYSQLI_CURSOR_TYPE_READ_ONLY);
$insert->bind_param('b', $nothing);
$pins = [
    'a transaction' => [$first->begin_transaction(...), $first->commit(...)],
    'a cursor' => [$select->execute(...), fn () => same($select->get_result()->fetch_all(), [[1], [2]])],
    'long data' => [fn () => $insert->send_long_data(0, 'long'), $insert->execute(...)],
    'long data that is dropped' => [fn () => $insert->send_long_data(0, 'a'), $insert->close(...)],
    'an unbuffered result' => [
        function () use ($first, &$result) {
            $result = $first->query(numbers(100000), MYSQLI_USE_RESULT);
        },
        function () use (&$result) {
            same(count($result->fetch_all()), 100000);
        },
    ],
    'an asynchronous query' => [fn () => $first->query('DO SLEEP(0.1)', MYSQLI_ASYNC), $first->reap_async_query(...)],
    'thread_id' => [fn () => $first->thread_id, $first->close(...)],
];
foreach ($pins as $pin => [$begin, $end]) {
    $begin();
    $calls = [fn () => $second->query('SELECT 1'), fn () => $second->multi_query('SELECT 1')];
    foreach ($pin === 'thread_id' ? [...$calls, fn () => $second->thread_id] : [$calls[0]] as $call) {
        $timeout = throws(mysqli_sql_exception::class, "$name: no connection within 0.2 s", $call);
        same([$timeout->getCode(), $timeout->getSqlState()], [2000, 'HYT00'], $pin);
    }
    $end();
    eventually(fn () => attempt(fn () => one($second, 'SELECT 1')) === '1');
}
throws(mysqli_sql_exception::class, 'SQL syntax', fn () => $second->real_query('DO 1; DO 2'));
same(one($second, 'SELECT s FROM t WHERE id = 3'), 'long');
same(metric("pins_total{pool=\"$name\",cause=\"connection_id\"}"), 1.0);

// After a move, long data does not go to a kept statement that has had a number, which MariaDB would misread.
$second->close();
[$first, $second] = [$account->link(), $account->link()];
$update = $first->prepare($sql = 'UPDATE t SET s = ? WHERE id = 3');
$first->query("SET time_zone = '+03:00'");
$other = $second->prepare($sql);
$other->bind_param('i', $id);
$other->execute();
$other->close();
$update->bind_param('b', $nothing);
$update->send_long_data(0, 'longer');
$update->execute();
same(one($second, 'SELECT s FROM t WHERE id = 3'), 'longer');
$first->close();

// A small result pins nothing, however it is read.
$second->close();
$second = $account->link();
$second->real_query(numbers(5000));
same([one($account->link(), 'SELECT 1'), count($second->use_result()->fetch_all())], ['1', 5000]);

// Without multiplex, it is the connect that waits.
ini_set('rustpool.multiplex', '0');
eventually(function () use ($account, &$held) {
    return ($held = attempt($account->link(...))) instanceof mysqli;
});
mysqli_report(MYSQLI_REPORT_OFF);
same(@$account->link()->connect_errno, 2000);
contains(mysqli_connect_error(), 'no connection within 0.2 s');

// Two processes share one connection, and each keeps its own settings.
$account = account();
$ini = ['rustpool.takeover' => 1, 'rustpool.multiplex' => 1, 'rustpool.host_max' => 1, 'rustpool.timeout' => 60];
$login = var_export(['127.0.0.1', $account->name, $account::PASSWORD, $account->name, $account->server->port], true);
$workers = [new Worker($account, 1, [], $ini), new Worker($account, 1, [], $ini)];
foreach ($workers as $index => $worker) {
    same($worker->run("(\$link = new mysqli(...$login))->query('SET @own = $index')"), true);
}
$ids = $account->connections();
foreach ([0, 1, 0, 1] as $index) {
    same($workers[$index]->run('$link->execute_query("SELECT @own + ?", [0])->fetch_column() + 0.5'), $index + 0.5);
}
same([count($ids), $account->connections()], [1, $ids]);
echo 'ok';
?>
--EXPECT--
ok
