--TEST--
Under FPM, ten queries through parallel() are on the server at once
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
one($admin, "SELECT GET_LOCK('$account->name', 0)");
$fpm = new Fpm(1, ['DSN' => $account->dsn(), 'LOCK' => $account->name]);
$client = $fpm->connect();
$client->send($fpm->script('$lock = getenv("LOCK");
    $task = fn ($pdo) => $pdo->query("SELECT GET_LOCK(\'$lock\', 30) + RELEASE_LOCK(\'$lock\')")->fetchColumn();
    echo array_sum((new RustPool(getenv("DSN"), 10))->parallel(array_fill(0, 10, $task)));'), []);
eventually(fn () => count($account->connections("state = 'User lock'")) === 10);
one($admin, "SELECT RELEASE_LOCK('$account->name')");
same($client->receive(), '20');
echo 'ok';
?>
--EXPECT--
ok
