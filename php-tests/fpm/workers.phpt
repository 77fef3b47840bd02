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

$account = account();
$fpm = new Fpm(4, ['DSN' => $account->dsn()]);
$script = $fpm->script(
    'echo (new RustPool(getenv("DSN"), 10))->get()->query("SELECT CONNECTION_ID()")->fetchColumn();',
);
[$left, $ids] = [400, []];
$fpm->load(
    $script,
    4,
    function () use (&$left) {
        return $left-- > 0 ? [] : null;
    },
    function ($id) use (&$ids) {
        $ids[(int) $id] = true;
    },
);
ksort($ids);
same([count($ids), array_keys($ids)], [4, $account->connections()]);
echo 'ok';
?>
--EXPECT--
ok
