--TEST--
A script that ends while coroutines wait neither hangs nor crashes
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Process, Runtime};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$code = '$pool = new RustPool(getenv("DSN"), 1, ["timeout" => INF]);
    register_shutdown_function(function () {
        $task = fn ($pdo) => one($pdo, "SELECT 21");
        echo " then ", array_sum((new RustPool(getenv("DSN"), 2))->parallel([$task, $task]));
    });
    $sleep = fn () => $pool->transaction(fn ($pdo) => $pdo->query("SELECT SLEEP(100)"));
    RustPool\Testing\Runtime::run($sleep, $sleep, $sleep, function () use ($pool) {
        RustPool\Testing\Runtime::until(fn () => $pool->stats()["waiting"] === 2);
        ENDING
    });';
$ini = Runtime::ini(Runtime::name());
// Under Swoole and Swow, exit ends one coroutine only, and under Swow so does a fatal error.
$endings = match (Runtime::name()) {
    'swow' => ['echo "bye"; Swow\Coroutine::killAll();' => 'bye'],
    'swoole' => ['eval("class A {} class A {}");' => 'Cannot'],
    default => ['exit("bye");' => 'bye', 'eval("class A {} class A {}");' => 'Cannot'],
};
foreach ($endings as $ending => $message) {
    [$status, $output] = Process::run(Process::php(str_replace('ENDING', $ending, $code), $ini), [
        'DSN' => $account->dsn(),
    ]);
    contains($output, $message);
    contains($output, ' then 42');
    lacks($output, 'panic');
    same(in_array($status, [0, 255]), true, "status $status of $output");
    eventually(fn () => !$account->connections());
}
echo 'ok';
?>
--EXPECT--
ok
