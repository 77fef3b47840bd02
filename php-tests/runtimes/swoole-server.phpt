--TEST--
A pool made before a Swoole\Http\Server forks works in its workers, with and without hooks
--SKIPIF--
<?php
getenv('SWOOLE') || exit('skip set SWOOLE to its path to run this');
?>
--FILE--
<?php
use RustPool\Testing\{Process, Runtime};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$code = '$pool = new RustPool(getenv("DSN"), 4);
    $pool->warm();
    $server = new Swoole\Http\Server("127.0.0.1", (int) getenv("PORT"), SWOOLE_PROCESS);
    $hooks = SWOOLE_HOOK_ALL & ~SWOOLE_HOOK_CURL & ~SWOOLE_HOOK_NATIVE_CURL;
    $server->set(["worker_num" => 2, "hook_flags" => (int) getenv("HOOKS") * $hooks]);
    $server->on("request", function ($request, $response) use ($pool) {
        $sql = "SELECT GET_LOCK(DATABASE(), 30) + RELEASE_LOCK(DATABASE())";
        $response->end("result " . $pool->with(fn ($pdo) => one($pdo, $sql)));
    });
    $server->start();';
foreach (['0', '1'] as $hooks) {
    [$port, $log] = [free_port(), temp_dir() . '/log'];
    $env = ['DSN' => $account->dsn(), 'PORT' => "$port", 'HOOKS' => $hooks];
    $server = new Process(Process::php($code, Runtime::ini('swoole')), $log, $env, SIGTERM);
    eventually(fn () => @fsockopen('127.0.0.1', $port));
    one($admin, 'SELECT GET_LOCK(DATABASE(), 0)');
    $clients = array_map(fn () => fsockopen('127.0.0.1', $port), range(1, 4));
    array_map(fn ($client) => fwrite($client, "GET / HTTP/1.1\r\nConnection: close\r\n\r\n"), $clients);
    eventually(fn () => count($account->connections("state = 'User lock'")) === 4);
    one($admin, 'SELECT RELEASE_LOCK(DATABASE())');
    array_map(fn ($client) => contains(stream_get_contents($client), 'result 2'), $clients);
    $server->stop();
    eventually(fn () => !$account->connections());
    same(file_get_contents($log), '');
}
echo 'ok';
?>
--EXPECT--
ok
