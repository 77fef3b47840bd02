--TEST--
The deepest statements fit into a stack of 512 KiB
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('threads');
?>
--FILE--
<?php
use RustPool\Testing\{Certificates, ThreadHost};

require __DIR__ . '/../support/bootstrap.php';


$account = account();
$host = new ThreadHost($account, ['rustpool.takeover' => 1]);
$thread = $host->thread()->loop();
$dsn = $account->dsn(host: 'localhost') . ';ssl_ca=' . Certificates::path('ca.pem');
$options = "['multiplex' => true, 'host_max' => 2, 'audit' => true, 'slow_after' => 0.001]";
$thread->run("[\$pool = new RustPool('$dsn', 2, $options), ini_set('error_log', '/dev/null')]");
$shapes = [
    ['SET @a = ', '(', '1', ')'], ['SET @a = ', 'CONCAT(', '1', ')'], ['SET @a = ', '- ', '1', ''],
    ['SET @a = ', 'IF(1, 1, ', '1', ')'], ['SELECT ', '(SELECT ', '1', ')'], ['', '(', 'SELECT 1', ')'],
    ['SELECT ', 'GET_LOCK(', '1', ', 0)'], ['', 'SET STATEMENT sql_mode = 0 FOR ', 'SELECT 1', ''],
    ['', 'EXPLAIN ', 'SELECT 1', ''], ['SELECT ', '/*! ', '1', ' */'],
];
foreach ($shapes as [$start, $open, $middle, $close]) {
    foreach ([8, 60, 20000] as $depth) {
        // The server may refuse it, or may be too slow for a real one.
        $sql = "'$start' . str_repeat('$open', $depth) . '$middle' . str_repeat('$close', $depth) . ' ? ? ?'";
        $sql = $depth > 8 ? $sql : substr($sql, 0, -strlen(" . ' ? ? ?'"));
        $thread->run("\$pool->with(fn (PDO \$pdo) => (bool) \$pdo->query($sql))");
        $thread->run("attempt(fn () => count(\$pool->get()->pipeline([$sql]))) && true");
    }
}
same($thread->run('[one($pool->get(), "SELECT 1"), str_contains(RustPool::report(), "host_max")]'), [1, true]);
echo 'ok';
?>
--EXPECT--
ok
