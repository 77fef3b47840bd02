--TEST--
leak_after logs once, with the borrower's line, while PHP is busy
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

ini_set('error_log', $log = temp_dir() . '/log');
touch($log);
$pool = account()->pool(2, ['leak_after' => getenv('RUSTPOOL_VALGRIND') ? 2 : 0.3, 'name' => "shop\nforged"]);
$pool->put($pool->get());
[$pdo, $line] = [$pool->get(), __LINE__];
eventually(fn () => file_get_contents($log));
$pool->put($pdo);
same(count(file($log)), 1);
contains(
    file_get_contents($log),
    'RustPool shop\nforged: possible leak: the connection taken at ' . __FILE__ . ":$line",
);
stats_become($pool, ['leaks' => 1]);
echo 'ok';
?>
--EXPECT--
ok
