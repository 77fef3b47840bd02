--TEST--
Under FPM, ten queries through parallel() are on the server at once, and a fatal error in one has no lasting effect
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

$large = 'ini_set("memory_limit", "16M");
    $pool = new RustPool(getenv("DSN"), 10);
    $tenMegabytes = fn ($pdo) => $pdo->query("SELECT REPEAT(0, 5000000), REPEAT(1, 5000000)");';
$dies = $fpm->script($large . '$pool->parallel([
    fn ($pdo) => [$tenMegabytes($pdo), $pdo->exec("DO SLEEP(100)")],
    fn ($pdo) => [$pdo->exec("DO SLEEP(0.3)"), trigger_error("fatal", E_USER_ERROR)],
]);');
$fits = $fpm->script($large . 'echo $tenMegabytes($pool->get())->rowCount();');
foreach ([[$dies, 'Fatal error'], [$fits, '1'], [$dies, 'Fatal error'], [$fits, '1']] as [$script, $expected]) {
    ($client = $fpm->connect())->send($script, []);
    $expected === '1' ? same($client->receive(), '1', 'after a fatal error') : contains($client->receive(), $expected);
}
echo 'ok';
?>
--EXPECT--
ok
