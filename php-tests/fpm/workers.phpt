--TEST--
4 workers with $max 10 hold 4 connections, not 40
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

// A worker rightly opens a second connection if a return trip takes 100 ms, as on a machine that stalls.
becomes(function () {
    $account = account();
    $fpm = new Fpm(4, ['DSN' => $account->dsn()]);
    $script = $fpm->script(
        'echo (new RustPool(getenv("DSN"), 10))->get()->query("SELECT CONNECTION_ID()")->fetchColumn();',
    );
    [$left, $ids] = [400, []];
    $next = function () use (&$left) {
        return $left-- > 0 ? [] : null;
    };
    $fpm->load($script, 4, $next, function ($id) use (&$ids) {
        $ids[(int) $id] = true;
    });
    ksort($ids);
    return [count($ids), array_keys($ids) === $account->connections()];
}, [4, true]);
echo 'ok';
?>
--EXPECT--
ok
