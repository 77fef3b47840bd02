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
$pdo = $open($account->dsn(), $native + ['statement_cache' => 10]);
$distinct = array_map(fn ($text) => "SELECT '$text'", $texts);
same($values($pdo->pipeline($distinct)) === $texts, true);
becomes(fn () => run($account->admin(), "SHOW GLOBAL STATUS LIKE 'Prepared_stmt_count'")->fetchColumn(1), '10');
$account->admin()->exec('SET GLOBAL max_prepared_stmt_count = 7');
same($values($pdo->pipeline(array_slice($distinct, 0, 40))), array_slice($texts, 0, 40));
$account->admin()->exec('SET GLOBAL max_prepared_stmt_count = 0');
throws(PDOException::class, '1461', fn () => $pdo->pipeline(['SELECT 1', 'SELECT 2']));
$account->admin()->exec('SET GLOBAL max_prepared_stmt_count = 1000, GLOBAL max_allowed_packet = 65536');

$pdo = $open($account->dsn(), $native);
$nearly = ['SELECT LENGTH(?)', [str_repeat('x', 65530)]];
same($values($pdo->pipeline(['SELECT 1', $nearly, 'SELECT 2'])), [1, 65530, 2]);
foreach ([['SELECT LENGTH(?)', [str_repeat('x', 70000)]], "SELECT '" . str_repeat('x', 70000) . "'"] as $tooLarge) {
    throws(PDOException::class, '1153', fn () => $pdo->pipeline(['SELECT 1', $tooLarge, 'SELECT 2']));
    same(one($pdo, 'SELECT 3'), 3);
}

unset($texts, $bound, $distinct);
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
