--TEST--
A pipeline reads while it writes, and keeps within memory_limit and the server's limit on statements
--INI--
memory_limit=512M
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$count = getenv('RUSTPOOL_VALGRIND') ? 1200 : 20000;
$texts = array_map(fn ($n) => str_pad("$n", 1024, md5("$n")), range(1, $count));
$values = fn (array $statements) => array_map(fn ($it) => $it->fetchColumn(), $statements);
$open = fn (string $dsn, array $options) => (new RustPool($dsn, 1, $options))->dedicated();
$native = [PDO::ATTR_EMULATE_PREPARES => false];

$bound = array_map(fn ($text) => ['SELECT ?', [$text]], $texts);
$ways = [
    ['', [PDO::ATTR_EMULATE_PREPARES => true]], ['', $native], ['', $native + ['read_timeout' => 60]],
    [';ssl_mode=required', $native], ['', $native + [PDO::MYSQL_ATTR_COMPRESS => true]],
];
foreach ($ways as $way => [$tls, $options]) {
    same($values($open($account->dsn() . $tls, $options)->pipeline($bound)) === $texts, true, "way $way");
}

// More than the server can hold prepared.
$account = Server::launch()->account();
$pdo = $open($account->dsn(), $native + ['statement_cache' => 10, 'reset' => 'auto']);
$distinct = array_map(fn ($text) => "SELECT '$text'", $texts);
same($values($pdo->pipeline($distinct)) === $texts, true);
becomes(fn () => run($account->admin(), "SHOW GLOBAL STATUS LIKE 'Prepared_stmt_count'")->fetchColumn(1), '10');
// Fewer than its own cache holds.
$account->admin()->exec('SET GLOBAL max_prepared_stmt_count = 7');
same($values($pdo->pipeline(array_slice($distinct, 0, 40))), array_slice($texts, 0, 40));

// Whatever cuts it into parts, what it sends stays in proportion. No counter shows refused prepares.
$pdo = $open($account->dsn(), $native + ['statement_cache' => 0]);
$sent = function (int $limit, callable $work) use ($account) {
    $account->admin()->exec("SET GLOBAL max_prepared_stmt_count = $limit");
    $count = fn () => run($account->admin(), "SHOW GLOBAL STATUS LIKE 'Bytes_received'")->fetchColumn(1);
    [$before, , $after] = [$count(), $work(), $count()];
    return $after - $before;
};
$twoKinds = array_map(fn ($n) => ['SELECT ' . ($n >> 1) . ' + ?', [$n % 2 ? '-1' : '1']], range(0, 2199));
$sums = array_map(fn ($n) => ($n >> 1) + ($n % 2 ? -1 : 1), range(0, 2199));
same($sent(16000, fn () => same(array_map('intval', $values($pdo->pipeline($twoKinds))), $sums)) < 2200 * 300, true);
$some = array_slice($distinct, 0, 400);
same($sent(17, fn () => same($values($pdo->pipeline($some)), array_slice($texts, 0, 400))) < 400 * 6000, true);
same($sent(0, fn () => throws(PDOException::class, '1461', fn () => $pdo->pipeline($some))) < 400 * 6000, true);

// Large texts are not all on the server at once. On MySQL each of these values takes a statement of its own.
$padding = str_repeat('x', 200000);
$large = fn ($n) => ["SELECT TIME '10:00' > ? -- $padding" . (Server::isMySql() ? '' : $n), ['9:00']];
$run = fn () => same($values($pdo->pipeline(array_map($large, range(1, 50)))), array_fill(0, 50, 1));
same(intdiv($sent(40, $run), 200000), 50);
$account->admin()->exec('SET GLOBAL max_prepared_stmt_count = 1000, GLOBAL max_allowed_packet = 65536');

$pdo = $open($account->dsn(), $native);
$nearly = ['SELECT LENGTH(?)', [str_repeat('x', 65530)]];
same($values($pdo->pipeline(['SELECT 1', $nearly, 'SELECT 2'])), [1, 65530, 2]);
foreach ([['SELECT LENGTH(?)', [str_repeat('x', 70000)]], "SELECT '" . str_repeat('x', 70000) . "'"] as $tooLarge) {
    throws(PDOException::class, '1153', fn () => $pdo->pipeline(['SELECT 1', $tooLarge, 'SELECT 2']));
    same(one($pdo, 'SELECT 3'), 3);
}

unset($texts, $bound, $distinct, $some, $twoKinds);
gc_mem_caches();
ini_set('memory_limit', (string) (memory_get_usage(true) + (16 << 20)));
$room = (int) ini_get('memory_limit') - memory_get_usage();
$pool = $account->pool(1);
$wide = "SELECT REPEAT('x', 60000)";
$run = fn (float $share) => $pool->get()->pipeline(array_fill(0, (int) ($share * $room / 60000), $wide));
throws(PDOException::class, 'does not fit in memory_limit', fn () => $run(1.1));
same(strlen($run(0.8)[0]->fetchColumn()), 60000);
echo 'ok';
?>
--EXPECT--
ok
