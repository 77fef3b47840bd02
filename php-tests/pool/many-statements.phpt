--TEST--
15,000 native statements can be alive at once, and each gives its own result
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
[$account, $admin, $numbers] = [$server->account(), $server->admin(), range(1, 15000)];
$texts = ['all different' => fn (int $n) => "SELECT $n + ?", 'all alike' => fn (int $n) => 'SELECT 0 + ?'];
foreach ([[], ['reset' => 'auto']] as $options) {
    $pool = $account->pool(1, $options + [PDO::ATTR_EMULATE_PREPARES => false]);
    foreach ($texts as $name => $sql) {
        $pdo = $pool->get();
        $statements = array_map(fn (int $n) => run($pdo, $sql($n), [$n]), $numbers);
        $values = array_map(fn (PDOStatement $statement) => (int) $statement->fetchColumn(), $statements);
        $expected = array_map(fn (int $n) => $name === 'all alike' ? $n : 2 * $n, $numbers);
        same(array_diff_assoc($expected, $values), [], $name);
        unset($statements, $pdo);
        eventually(fn () => server_status($admin, 'Prepared_stmt_count') < 100);
    }
}
echo 'ok';
?>
--EXPECT--
ok
