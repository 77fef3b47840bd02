--TEST--
A Swoole coroutine that starts inside a Fiber is still Swoole's
--SKIPIF--
<?php
getenv('SWOOLE') || exit('skip set SWOOLE to its path to run this');
?>
--FILE--
<?php
use RustPool\Testing\{Process, Runtime};

require __DIR__ . '/../support/bootstrap.php';

$code = '$pool = new RustPool(getenv("DSN"), 3);
    Swoole\Coroutine::set(["hook_flags" => 0]);
    $query = fn () => print($pool->with(fn ($pdo) => one($pdo, "SELECT 1")));
    $pool->parallel([fn () => Swoole\Coroutine\run($query), fn () => null]);
    Swoole\Coroutine\run(function () use ($query) {
        (new Fiber(fn () => go(fn () => Swoole\Coroutine::sleep(0.01) && $query())))->start();
    });';
same(Process::run(Process::php($code, Runtime::ini('swoole')), ['DSN' => account()->dsn()]), [0, '11']);
echo 'ok';
?>
--EXPECT--
ok
