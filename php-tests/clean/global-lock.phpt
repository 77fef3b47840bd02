--TEST--
FLUSH TABLES WITH READ LOCK ends with the borrower
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$account->admin()->exec("GRANT RELOAD ON *.* TO $account->name; SET lock_wait_timeout = 10");
$pool = $account->pool(1);
$pool->with(fn (PDO $pdo) => $pdo->exec('FLUSH TABLES WITH READ LOCK'));
$account->admin()->exec('CREATE TABLE t (a INT)');
same($pool->get()->exec('INSERT INTO t VALUES (1)'), 1);
echo 'ok';
?>
--EXPECT--
ok
