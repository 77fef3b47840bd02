--TEST--
10,000 tenants work on one connection, in flat memory and descriptors
--INI--
rustpool.shared_dir=${RUSTPOOL_SANDBOX}/crowded
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--skip-performance-schema');
$account = $server->account();
$admin = $account->admin();
$admin->exec("GRANT ALL ON `tenant%`.* TO $account->name");
$count = getenv('RUSTPOOL_VALGRIND') ? 30 : 10000;
ini_set('rustpool.takeover', '1');
ini_set('rustpool.max', '1');
ini_set('rustpool.host_max', '4');
$seen = [];
foreach (range(1, $count) as $number) {
    $admin->exec("CREATE DATABASE tenant$number");
    $pdo = new PDO($account->dsn(database: "tenant$number"), null, null, [PDO::ATTR_EMULATE_PREPARES => false]);
    $pdo->exec("USE tenant$number");
    same(one($pdo, 'SELECT DATABASE()'), "tenant$number");
    unset($pdo);
    // By then the table of pools has filled up twice.
    if ($number === intdiv($count, 4) || $number === $count) {
        $seen[] = footprint();
    }
}
same(count($account->connections()), 1);
same([$seen[1]['fds'], $seen[1]['threads']], [$seen[0]['fds'], 2]);
$growth = $seen[1]['memory'] - $seen[0]['memory'];
same($growth < 512 || getenv('RUSTPOOL_VALGRIND'), true, "$growth KiB more");
echo 'ok';
?>
--EXPECT--
ok
