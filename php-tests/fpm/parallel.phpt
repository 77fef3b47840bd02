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

// One task waits for the server, one for a connection, and many have not begun.
$dies = '$pool = new RustPool(getenv("DSN"), 3);
    $held = $pool->get();
    $tasks = array_fill(0, 20000, fn ($pdo) => $pdo->query("SELECT SLEEP(100)"));
    $tasks[1] = fn ($pdo) => [$pdo->exec("DO 0"), trigger_error("fatal", E_USER_ERROR)];
    $pool->parallel($tasks);';
$after = function (int $count) use ($fpm, $dies): array {
    foreach (range(1, $count) as $request) {
        contains($fpm->run($dies), 'Fatal error');
    }
    $fpm->run('(new RustPool(getenv("DSN"), 3))->drain(); (new RustPool(getenv("DSN"), 10))->drain();');
    return footprint($fpm->workers()[0]) + ['maps' => count(file("/proc/{$fpm->workers()[0]}/maps"))];
};
unset($client);
$early = $after(5);
$late = $after(30);
eventually(fn () => footprint($fpm->workers()[0])['fds'] <= $early['fds']);
// The tasks alone would be 1.5 MB each time.
same($late['memory'] - $early['memory'] < 4096, true, 'memory');
same($late['maps'] - $early['maps'] < 30, true, 'the stacks of Fibers');
echo 'ok';
?>
--EXPECT--
ok
