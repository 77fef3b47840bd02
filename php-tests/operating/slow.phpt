--TEST--
slow_after logs the pool, the time, the line and the SQL, on one line and with no value
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (a TEXT)');
$log = capture_log();
$limit = getenv('RUSTPOOL_VALGRIND') ? 2 : 0.3;
$logged = function (int $line) use ($log, $account, $limit) {
    $start = preg_quote("RustPool $account->name\\nforged: slow statement: ", '/');
    $pattern = "/^$start(\d+\.\d{3}) s at " . preg_quote(__FILE__, '/') . ":$line: (.*)$/";
    $read = fn ($text) => preg_match($pattern, $text, $found) && $found[1] >= $limit ? $found[2] : $text;
    return array_map($read, $log());
};
$options = ['slow_after' => $limit, 'name' => "$account->name\nforged"];
foreach ([true, false] as $emulate) {
    $pdo = $account->pool(1, $options + [PDO::ATTR_EMULATE_PREPARES => $emulate])->get();
    $insert = $pdo->prepare("INSERT INTO t /* secret */\nSELECT CONCAT('secret', ?) FROM DUAL WHERE SLEEP(?) = 0");
    $insert->execute(["secret\\'\n", 0]);
    same($log(), []);
    $insert->execute(["secret\\'\n", $limit]);
    same($logged(__LINE__ - 1), ['INSERT INTO t SELECT CONCAT(?, ?) FROM DUAL WHERE SLEEP(?) = ?']);
}
attempt(fn () => $pdo->exec("DO SLEEP($limit); SELECT `a\rb`, \"secret\" FROM nowhere"));
same($logged(__LINE__ - 1), ['DO SLEEP(?); SELECT `a\rb`, ? FROM nowhere']);

// An unbuffered result counts the waits for its rows, and not the caller's time between them.
$pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
$sql = "SELECT REPEAT('x', 100000), 0 UNION ALL SELECT 'y', SLEEP(%s)";
$rows = $pdo->query(sprintf($sql, 0));
usleep((int) ($limit * 1e6));
same([count($rows->fetchAll()), $log()], [2, []]);
$rows = $pdo->query(sprintf($sql, $limit * 1.5));
$rows->fetchAll();
same($logged(__LINE__ - 2), ['SELECT REPEAT(?, ?), ? UNION ALL SELECT ?, SLEEP(?)']);

$own = RustPool\Testing\Server::launch()->account();
$own->admin()->exec('CREATE TABLE t (a INT)');
$blocked = $own->pool(1, $options + ['read_timeout' => $limit])->get();
$blocked->exec('BEGIN; INSERT INTO t VALUES (1)');
$own->admin()->exec('FLUSH TABLES WITH READ LOCK');
$log();
throws(PDOException::class, '3024', fn () => $blocked->commit());
same($logged(__LINE__ - 1), ['COMMIT']);
$far = new RustPool\Testing\Relay($account->server->port, $limit);
$pool = new RustPool($account->dsn($far->port), 1, $options + ['timeout' => 60, 'connect_timeout' => 60]);
$pool->transaction(fn () => 1);
same($logged(__LINE__ - 1), ['START TRANSACTION', 'COMMIT']);

// The wait for a connection is not the statement's.
$pool = $account->pool(1, $options + ['multiplex' => true, 'timeout' => $limit]);
[$holder, $waiter] = [$pool->get(60), $pool->get()];
$holder->beginTransaction();
throws(RustPool\TimeoutException::class, '', fn () => $waiter->exec('DO 1'));
same($log(), []);
same(metric("slow_statements_total{pool=\"$account->name\\nforged\"}") >= 5, true);

ini_set('rustpool.takeover', '1');
ini_set('rustpool.name', $options['name']);
ini_set('rustpool.slow_after', "$limit");
(new PDO($account->dsn()))->query("SELECT SLEEP($limit)");
same($logged(__LINE__ - 1), ['SELECT SLEEP(?)']);
throws(ValueError::class, '"slow_after" must be a number of seconds', fn () => $account->pool(1, ['slow_after' => 0]));
echo 'ok';
?>
--EXPECT--
ok
