--TEST--
Kept statements and results of any shape are bounded in bytes
--FILE--
<?php
use RustPool\Testing\{Process, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--max-allowed-packet=128M');
$account = $server->account();
$account->admin()->exec("CREATE TABLE t (n INT); CREATE PROCEDURE many() BEGIN DECLARE i INT DEFAULT 0;
    WHILE i < 40000 DO SELECT 1 a, 2 b, 3 c, 4 d LIMIT 0; SET i = i + 1; END WHILE; END");
$grown = function (string $work, string $options = '[]', string $limit = '8M') use ($account) {
    $code = "\$pool = new RustPool(getenv('DSN'), 1, $options); id(\$pdo = \$pool->get());" . '
        $peak = fn () => (int) explode("VmHWM:", file_get_contents("/proc/self/status"))[1];
        $before = $peak();
        $outcome = attempt(function () use ($pool, $pdo) {' . $work . '});
        echo json_encode([$outcome->errorInfo[1] ?? $outcome, $peak() - $before < 30000]);';
    return json_decode(Process::output(Process::php($code, ['memory_limit' => $limit]), ['DSN' => $account->dsn()]));
};
$compressed = '[PDO::MYSQL_ATTR_COMPRESS => true]';
foreach (['[]', $compressed, '[PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]'] as $options) {
    same($grown('$pdo->query("SELECT REPEAT(0, 100000000)")->fetch();', $options), [2008, true], "one row, $options");
    same($grown('return $pdo->exec("SELECT REPEAT(0, 100000000)") + one($pdo, "SELECT 7");', $options), [7, true]);
}
same($grown('$pdo->query(numbers(100000, "REPEAT(0, 2000)"));', $compressed), [2008, true], 'compressed rows');
same($grown('$pdo->query("CALL many()");'), [2008, true], 'results without rows');
same($grown('$pdo->query(str_repeat("DO 0;", 40000));'), [2008, true], 'results without columns');
$full = '$held = $pdo->query("SELECT REPEAT(0, 5000000)");
    $heap = str_repeat("x", 4000000);
    return $pdo->query("INSERT INTO t VALUES (1)")->rowCount();';
same($grown($full), [1, true], 'a write, with no room left');

$inserts = 'foreach (range(6000, 6031) as $count) {
        run($pdo, "INSERT INTO t VALUES (?)" . str_repeat(", (?)", $count - 1), range(1, $count));
    }
    run($pdo, "SELECT ?", [1]);
    $pool->put($pdo);
    $pool->get()->exec("DO 0");
    $pdo = (new RustPool(getenv("DSN")))->get();
    return (int) $pdo->query("SHOW GLOBAL STATUS LIKE \'Prepared_stmt_count\'")->fetchColumn(1);';
$keeping = '[PDO::ATTR_EMULATE_PREPARES => false, "reset" => "auto"]';
same($grown($inserts, $keeping, '128M'), [2, true], 'the two small ones');
echo 'ok';
?>
--EXPECT--
ok
