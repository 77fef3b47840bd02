--TEST--
A connection moves alive from a process that sleeps or computes, clean and with its statements
--FILE--
<?php
use RustPool\Testing\{Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::shared();
$ways = [
    'sleep(100)' => [fn ($account) => $account->dsn(), []],
    'eval("for (;;);")' => [fn ($account) => $account->dsn(), [PDO::MYSQL_ATTR_COMPRESS => true]],
    'sleep(99)' => [fn ($it) => preg_replace('/host=.*?port=\d+/', "unix_socket={$server->socket()}", $it->dsn()), []],
];
foreach ($ways as $occupation => [$dsn, $options]) {
    $account = account();
    $account->admin()->exec("CREATE TABLE t (id SERIAL, s VARCHAR(9) CHARSET latin1, d DECIMAL(9, 2) ZEROFILL)");
    $account->admin()->exec("INSERT INTO t VALUES (1, 'x', 1.5)");
    $options += ['host_max' => 1, 'timeout' => 30, 'name' => $account->name, PDO::ATTR_EMULATE_PREPARES => false];
    $options += ['reset' => 'auto'];
    $other = new Worker($account, 1, $options, env: ['DSN' => $dsn($account)]);
    $request = '$pool->with(fn ($pdo) => [$pdo->exec("SET time_zone = \'+03:00\'"), id($pdo),
        ($it = run($pdo, "SELECT *, @@time_zone FROM t WHERE id = ?", [1]))->fetchAll(),
        array_map($it->getColumnMeta(...), [0, 1, 2]), one($pdo, "SELECT LAST_INSERT_ID()"),
        $pdo->query("SHOW SESSION STATUS WHERE Variable_name = \'Com_set_option\'")->fetchColumn(1),
        one($pdo, "SELECT LAST_INSERT_ID(7)")])';
    $theirs = $other->run($request);
    $other->start($occupation);
    $pool = new RustPool($dsn($account), 1, $options);
    same(eval("return $request;"), $theirs, $occupation);
    stats_become($pool, ['created' => 0, 'resets' => 0, 'statement_cache_misses' => 0]);
    same(metric("hand_overs_total{pool=\"$account->name\"}"), 1.0);
    $pool->with(fn ($pdo) => same(one($pdo, 'SELECT @@time_zone'), 'SYSTEM'));
}

$options = ['host_max' => 1, 'timeout' => 30, PDO::ATTR_EMULATE_PREPARES => false, 'statement_cache' => 200];
$account = account();
[$other, $pool] = [new Worker($account, 1, $options), $account->pool(1, $options)];
$id = $other->run('$pool->with(fn ($pdo) => [id($pdo), $pdo->exec("SET @a = 1; BEGIN; DO GET_LOCK(USER(), 0)")])[0]');
$state = 'SELECT CONNECTION_ID(), @a, IS_USED_LOCK(USER())';
$seen = $pool->with(fn ($pdo) => [...$pdo->query($state)->fetch(PDO::FETCH_NUM), $pdo->inTransaction()]);
same($seen, [$id, null, null, false]);

// More kept statements than one message holds.
$options += ['reset' => 'auto'];
[$other, $pool] = [new Worker($account, 1, $options), $account->pool(1, $options)];
$id = $other->run('$pool->with(id(...))');
$long = '$pool->with(fn ($pdo) => [
    array_map(fn ($n) => one($pdo, "SELECT $n /*" . str_repeat("x", 9000) . "*/"), range(40, 1)), id($pdo)])';
foreach ([1, 2] as $round) {
    same([$other->run($long), eval("return $long;")], array_fill(0, 2, [range(40, 1), $id]));
}
$pool->with(function (PDO $pdo) {
    $count = fn ($name) => (int) $pdo->query("SHOW SESSION STATUS LIKE 'Com_stmt_$name'")->fetchColumn(1);
    same($count('prepare') - $count('close') < 50, true, 'those that did not move are closed');
});

$elsewhere = new RustPool($account->dsn(database: $name = $account->addDatabase('b')), 3, $options);
$where = 'SELECT CONCAT(CONNECTION_ID(), DATABASE())';
foreach ([1, 2] as $round) {
    same($other->run("one(\$pool->get(), '$where')"), "$id$account->name");
    same(one($elsewhere->get(), $where), "$id$name");
}
$other->run('id($pool->get())');
throws(PDOException::class, '[1044]', (new RustPool($account->dsn(database: 'mysql'), 1, $options))->get(...));
same($other->run("one(\$pool->get(), '$where')"), "$id$account->name");
echo 'ok';
?>
--EXPECT--
ok
