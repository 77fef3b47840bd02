--TEST--
A proxy that takes one command at a time gets one at a time, and its connections are clean
--FILE--
<?php

use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)');
$proxy = new Relay($account->server->port, 0.002);
$proxy->playProxySql();
ini_set('rustpool.takeover', '1');
ini_set('rustpool.max', '1');
ini_set('rustpool.init', 'SET @b = 2');
$view = 'SELECT CONNECTION_ID(), @@character_set_client, (SELECT COUNT(*) FROM t), LAST_INSERT_ID()';
$seen = [];
foreach (['DO 0', 'SET NAMES latin1', 'BEGIN; INSERT INTO t VALUES ()', 'DO LAST_INSERT_ID(5)', 'DO 0'] as $mess) {
    $pdo = new PDO($account->dsn($proxy->port), null, null, [PDO::ATTR_EMULATE_PREPARES => false]);
    $seen[] = run($pdo, $view)->fetch(PDO::FETCH_NUM);
    $pdo->exec($mess);
    unset($pdo);
}
same($seen, array_fill(0, 5, [$account->connections()[0], 'utf8mb4', 0, 0]));
same(preg_grep('/session_track|DEFAULT/', $proxy->commands()), []);
echo 'ok';
?>
--EXPECT--
ok
