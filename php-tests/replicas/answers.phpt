--TEST--
A replica's read has the primary's answer, under the session's settings, and later statements cannot tell
--INI--
rustpool.takeover=1
rustpool.replica_after=0
--FILE--
<?php
use RustPool\Testing\{Account, Replication, Server};

require __DIR__ . '/../support/bootstrap.php';

$set = new Replication(replicaFlags: [
    '--default-time-zone=+05:00', '--sql-mode=HIGH_NOT_PRECEDENCE', '--div-precision-increment=9',
    '--lc-time-names=de_DE', '--transaction-isolation=READ-UNCOMMITTED',
]);
$account = $set->account();
$other = $account->addDatabase('b');
$account->admin()->exec("CREATE TABLE t (id SERIAL, at TIMESTAMP NULL, word VARCHAR(9), f FLOAT);
    INSERT INTO t VALUES (1, '2024-03-01 12:00:00', 'Grüße', 0.1);
    CREATE TABLE many (n INT); INSERT INTO many " . numbers(300) . ";
    CREATE TABLE $other.t LIKE t; INSERT INTO $other.t SELECT 7, at, 'b', f FROM t;
    CREATE VIEW $other.here AS SELECT * FROM here");
$isolation = Server::isMySql() ? '@@transaction_isolation' : '@@tx_isolation';
$account->admin()->exec("CREATE FUNCTION own() RETURNS TEXT NO SQL RETURN CONCAT_WS(' ', @zone, $isolation)");
$account->admin()->exec('CREATE VIEW hidden AS SELECT own() own');
$set->catchUp();
$replicas = $set->options()['replicas'][0];

// Each gives a link, and a function that reads a row with one parameter.
$pdo = fn (array $options) => function (string $replicas) use ($account, $options) {
    $pdo = $account->pool(1, ['replicas' => $replicas, 'replica_after' => 0] + $options)->get();
    return [$pdo, fn ($sql, $value) => run($pdo, $sql, [$value])->fetch(PDO::FETCH_NUM)];
};
$drivers = [
    'emulated' => $pdo([]),
    'native' => $pdo([PDO::ATTR_EMULATE_PREPARES => false]),
    'multiplex' => $pdo([PDO::ATTR_EMULATE_PREPARES => false, 'multiplex' => true]),
    'init' => $pdo(['init' => "SET time_zone = '-03:00'", PDO::MYSQL_ATTR_COMPRESS => true]),
];
$mysqli = fn (bool $prepares) => function (string $replicas) use ($account, $prepares) {
    ini_set('rustpool.replicas', $replicas);
    $link = $account->link();
    $quote = fn ($sql, $value) => str_replace('?', "'" . $link->real_escape_string($value) . "'", $sql);
    $run = fn ($sql, $value) => $prepares ? $link->execute_query($sql, [$value]) : $link->query($quote($sql, $value));
    return [$link, fn ($sql, $value) => $run($sql, $value)->fetch_row()];
};
if (extension_loaded('mysqli')) {
    $drivers += ['mysqli' => $mysqli(false), 'mysqli, prepared' => $mysqli(true)];
}

// MySQL cannot prepare such statements.
$diagnostics = function (PDO|mysqli $link, string $sql): array {
    if ($link instanceof mysqli) {
        return $link->query($sql)->fetch_row();
    }
    $emulates = $link->getAttribute(PDO::ATTR_EMULATE_PREPARES);
    $link->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    $row = $link->query($sql)->fetch(PDO::FETCH_NUM);
    $link->setAttribute(PDO::ATTR_EMULATE_PREPARES, $emulates);
    return $row;
};

$sql = "SELECT port, id, at, word, f, NULL, id / 3, MONTHNAME(at), NOT 1 BETWEEN -5 AND 5, DATABASE(), own
    FROM here, t, $account->name.hidden WHERE word <> ?";
$settings = [
    [], ["SET time_zone = '+02:00'", 'SET NAMES latin1'], ["USE $other"], ["SET sql_mode = 'HIGH_NOT_PRECEDENCE'"],
    ["SET @zone = '+09:00'", 'SET time_zone = @zone', 'SET div_precision_increment = 1'], [],
];
foreach ($drivers as $name => $open) {
    foreach ($settings as $statements) {
        $rows = [];
        foreach (['', $replicas] as $hosts) {
            [$link, $read] = $open($hosts);
            array_map($link->query(...), $statements);
            $row = fn () => $read($sql, "it's \\");
            $rows[] = $hosts ? $set->served($row) : array_slice($row(), 1);
            unset($link, $read, $row);
        }
        same($rows[1], $rows[0], "$name after " . json_encode($statements));
    }

    [$link, $read] = $open($replicas);
    $many = fn (string $limit) => $set->served(fn () => $read("SELECT port FROM here, many WHERE n >= ? $limit", '0'));
    $counts = fn () => array_map('intval', $read('SELECT FOUND_ROWS(), ROW_COUNT() FROM DUAL WHERE ?', '1'));
    foreach (['' => 300, 'LIMIT 1' => 1, 'LIMIT 95, 5' => 100] as $limit => $expected) {
        $many($limit);
        same($counts(), [$expected, -1], "$name: counts after $limit");
    }
    $many('');
    $link->query('INSERT INTO t (id) VALUES (50)');
    $many('LIMIT 12');
    $link->query('DELETE FROM t WHERE id = 50');
    same((int) one($link, 'SELECT FOUND_ROWS()'), 12, "$name: FOUND_ROWS() after a write");

    // The session has to get these on its own connection.
    same((int) $read("SELECT port, CAST('1x' AS SIGNED) FROM here, t WHERE ?", '1')[0], $set->primary->port);
    same((int) $diagnostics($link, 'SHOW WARNINGS')[1], 1292);
    $read('SELECT id FROM t WHERE ?', '1');
    $error = attempt(fn () => $read('SELECT * FROM nothing WHERE ?', '1'));
    same($error->errorInfo[1] ?? $error->getCode(), 1146);
    same((int) $diagnostics($link, 'SELECT @@error_count')[0], 1);
    $read('SELECT id FROM t WHERE ?', '1');
    $many('');
    same((int) $diagnostics($link, 'SELECT @@warning_count')[0], 0);
    unset($link, $read, $many, $counts);
}

$pool = $account->pool(1, $set->options());
$pdo = $pool->get();
$set->replica->admin()->exec('SET GLOBAL max_allowed_packet = 1 << 20');
$now = fn () => $pdo->query('SELECT port, NOW(6) FROM here')->fetch(PDO::FETCH_NUM);
$nowOnPrimary = fn () => one($pdo, 'SELECT NOW(6), @@port');
[$before, [$between], $after] = [$nowOnPrimary(), $set->served($now), $nowOnPrimary()];
same($before < $between && $between < $after, true, "$before, $between, $after");
$rows = $pdo->query("SELECT port, REPEAT('x', 60000) FROM here, many")->fetchAll(PDO::FETCH_NUM);
same([count($rows), $rows[0][0]], [300, $set->primary->port], 'over 16 MiB');
same(one($pdo, 'SELECT port FROM here, many a, many b, many c LIMIT 100000, 1'), $set->primary->port, 'a large offset');
$large = run($pdo, 'SELECT port FROM here WHERE LENGTH(?)', [str_repeat('x', 2 << 20)]);
same($large->fetchColumn(), $set->primary->port);
unset($large);

// An account that read_only does not bind, and a view that hides a write.
$account->admin()->exec("GRANT ALL ON *.* TO $account->name; CREATE TABLE log (port INT)");
$account->admin()->exec('CREATE FUNCTION note() RETURNS INT BEGIN INSERT INTO log VALUES (@@port); RETURN @@port; END');
$account->admin()->exec('CREATE VIEW noting AS SELECT note() port');
$set->catchUp();
$pool->put($pdo);
$pool->drain();
$pdo = $pool->get();
$pdo->exec('SET SESSION TRANSACTION READ WRITE');
$set->served(fn () => [one($pdo, 'SELECT port FROM here')]);
$fallbacks = $pool->stats()['replica_fallbacks'];
same(one($pdo, 'SELECT port FROM noting'), $set->primary->port);
same($pool->stats()['replica_fallbacks'], $fallbacks + 1);
$set->catchUp();
$logged = (new Account($set->replica, $account->name))->admin()->query('SELECT port FROM log');
same(count($logged->fetchAll()), 1);
echo 'ok';
?>
--EXPECT--
ok
