--TEST--
On pm.max_requests, a reload and a stop, workers say goodbye to the server
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$fpm = new Fpm(1, ['DSN' => $account->dsn($relay->port)], ['pm.max_requests = 3']);
$script = $fpm->script('echo (new RustPool(getenv("DSN"), 1))->get()->query("SELECT CONNECTION_ID()")->fetchColumn();');
$request = fn () => (int) $fpm->connect()->request($script);
$saysGoodbye = function () use ($account, $relay) {
    eventually(fn () => !$account->connections());
    same(count(array_keys($relay->commands(), 'quit')), 1);
};

same(count(array_unique([$request(), $request(), $request()])), 1);
$saysGoodbye();
same([$request()], $account->connections());
$fpm->master->signal(SIGUSR2);
$saysGoodbye();
same([$request()], $account->connections());
$fpm->master->signal(SIGQUIT);
$saysGoodbye();
lacks($fpm->log(), 'on signal');
echo 'ok';
?>
--EXPECT--
ok
