--TEST--
Settings follow their PDO whenever they come and however often, in their order, and pin only at their bound
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$latin = $account->addDatabase('l');
$account->admin()->exec("ALTER DATABASE $latin CHARSET latin1; CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2)");
$account->admin()->exec('CREATE TRIGGER counts BEFORE UPDATE ON t FOR EACH ROW SET @n = @n + 1');
foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, ['multiplex' => true, 'timeout' => 0, PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $pool->warm(1);
    $pdo = $pool->get();
    // It times out if the first PDO is pinned.
    $intrude = fn () => same(one($pool->get(), 'SELECT CONCAT(COUNT(@a), @@time_zone) FROM t'), '0SYSTEM');
    $read = fn (string $sql) => [$intrude(), one($pdo, "SELECT $sql FROM $account->name.t LIMIT 1")][1];

    same($read('id'), 1);
    $pdo->beginTransaction();
    $pdo->exec("SET @a = 'in', time_zone = '+02:00'");
    $pdo->rollBack();
    same($read('CONCAT(@a, @@time_zone)'), 'in+02:00');

    $set = $pdo->prepare('SET @a = ?');
    foreach (range(1, 600) as $round) {
        $set->execute(["Zoë's $round"]);
        $pdo->exec("SET foreign_key_checks = $round % 2; SET sql_mode = 'NO_ZERO_DATE'");
        $pdo->exec('SET group_concat_max_len = 1');
    }
    same($read("CONCAT(@a, ' ', @@foreign_key_checks + 0, @a = 'ZOË''S 600')"), "Zoë's 600 01");

    array_map($pdo->exec(...), ['SET @old = @@sql_mode', "SET sql_mode = 'ANSI_QUOTES'", "SET sql_mode = ''"]);
    same($read('CONCAT(@old, @@sql_mode)'), 'NO_ZERO_DATE');
    array_map($pdo->exec(...), ["USE $latin", 'SET CHARACTER SET utf8', "USE $account->name", 'SET sql_mode = @old']);
    same($read("CONCAT_WS(' ', @@collation_connection, DATABASE())"), "latin1_swedish_ci $account->name");
    same($read('@@sql_mode'), 'NO_ZERO_DATE');

    array_map($pdo->exec(...), ['SET NAMES utf8mb4 COLLATE utf8mb4_bin', 'SET @k = 3']);
    $collation = one($pdo, "SELECT COLLATION(CONCAT(@k, 'x')) FROM t");
    $pdo->exec('SET NAMES utf8mb4 COLLATE utf8mb4_bin');
    same($read("COLLATION(CONCAT(@k, 'x'))"), $collation, 'a number has a collation too');

    $pdo->exec('SET time_zone = DEFAULT');
    $server->runElsewhere("SET GLOBAL time_zone = '+09:00'");
    $pool->get()->exec('SET @a = 1');
    same(one($pdo, 'SELECT @@time_zone FROM t'), 'SYSTEM', 'the global value of its own time');
    $server->runElsewhere('SET GLOBAL time_zone = SYSTEM');
    $pool->drain();
    $pool->warm(1);

    throws(PDOException::class, '1298', fn () => $pdo->exec("SET @a = 'first'; SET time_zone = 'no'; SET @a = 'no'"));
    same([one($pdo, 'SELECT 1'), $read('@a')], [1, 'first']);

    $pdo->exec("SET optimizer_switch = 'index_merge=off'");
    $early = $pdo->prepare('SELECT COUNT(*) FROM t');
    $pdo->exec("SET time_zone = '+03:00'");
    same([$read('id'), $intrude(), $early->execute(), $early->fetchColumn()], [1, null, true, 2]);

    // On MariaDB the warning lasts, and must not cost the statement its prepare.
    $pdo->exec('SET @w = 1 / 0');
    $early = $pdo->prepare('SELECT ROW_COUNT()');
    $pdo->exec("SET time_zone = '+04:00'");
    same([$intrude(), $early->execute(), $early->fetchColumn()], [null, true, 0]);

    $pdo->exec('SET @n = 0');
    for ($count = 0; $pool->stats()['in_use'] === 0; $count++) {
        $pdo->exec('SET @n = @n + 1');
    }
    same([$count > 50 && $count < 500, one($pdo, 'SELECT @n')], [true, $count], 'at the bound');
    $pool->put($pdo);
    $intrude();
}

// A setting that undoes a trigger's change leaves no kept statement that has seen that.
$account->admin()->exec('CREATE TRIGGER french BEFORE INSERT ON t FOR EACH ROW SET lc_time_names = fr_FR');
$pdo = $account->pool(1, ['multiplex' => true, PDO::ATTR_EMULATE_PREPARES => false])->get();
$day = fn () => one($pdo, "SELECT DAYNAME('2024-03-05') FROM t");
array_map($pdo->exec(...), ['SET lc_time_names = de_DE', 'INSERT INTO t VALUES (3)']);
same([$day(), $pdo->exec('SET lc_time_names = de_DE'), $day()], ['mardi', 0, 'Dienstag']);

// What the pool cannot repeat pins.
$relay = new Relay($server->port);
$relay->hideTracker();
$cases = [
    [$account->pool(1, ['multiplex' => true]), ['SET @n = 0', 'UPDATE t SET id = id']],
    [new RustPool($account->dsn($relay->port), 1, ['multiplex' => true]), ['SET @n = 0', 'UPDATE t SET id = id']],
    [new RustPool($account->dsn($relay->port), 1, ['multiplex' => true]), ['SET time_zone = DEFAULT']],
    [$account->pool(1, ['multiplex' => true, 'init' => 'SET @a = UUID()']), ['SELECT @a']],
    [$account->pool(1, ['multiplex' => true]), ['SET @a = NOW(6)']],
];
foreach ($cases as [$pool, $statements]) {
    $inUse = fn (PDO $pdo) => [array_map($pdo->exec(...), [...$statements, 'DO 0']), $pool->stats()['in_use']][1];
    same($pool->with($inUse), 1, end($statements));
}
echo 'ok';
?>
--EXPECT--
ok
