--TEST--
An idle worker logs at its next request or its end, and so does a pool's bad setting
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$path = temp_dir() . '/log';
$settings = ["php_admin_value[error_log] = $path", 'php_admin_value[rustpool.timeout] = soon'];
$fpm = new Fpm(1, ['DSN' => $account->dsn()], $settings, ['rustpool.max' => 'many', 'log_errors' => 1]);
contains($fpm->log(), 'rustpool.max must be a whole number from 1 to 10000');
$options = "['name' => '$account->name', 'min_idle' => 1, 'keepalive' => 0.05]";
$fpm->run("(new RustPool(getenv('DSN'), 1, $options))->get();");
same($fpm->run('echo 1;'), '1');
same(count(file($path)), 1);
contains(file_get_contents($path), 'RustPool: rustpool.timeout must be a number of seconds, 0 or more');

$server->kill();
eventually(fn () => metric("connect_errors_total{pool=\"$account->name\"}") >= 5);
same($fpm->run('echo 1;'), '1');
same(preg_match('/an idle connection is lost.* \(\d+ s ago\)\n.*Connection refused/s', file_get_contents($path)), 1);
$server->start();
becomes(fn () => listed($account->name, 'state'), [['idle']]);
lacks(file_get_contents($path), 'recovered');
$fpm->disconnect();
$fpm->master->signal(SIGQUIT);
$fpm->master->wait();
contains(file_get_contents($path) . $fpm->log(), 'recovered');
lacks($fpm->log(), 'SIGSEGV');
echo 'ok';
?>
--EXPECT--
ok
