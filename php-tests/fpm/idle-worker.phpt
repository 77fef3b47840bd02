--TEST--
The housekeeper works while the worker sleeps between requests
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
$fpm = new Fpm(1, ['DSN' => $account->dsn()]);
$fpm->run('$pool = new RustPool(getenv("DSN"), 4, ["min_idle" => 1, "idle_timeout" => 0.3, "keepalive" => 0.1]);
    $burst = [$pool->get(), $pool->get(), $pool->get(), $pool->get()];');
eventually(fn () => count($account->connections()) === 1);
[$last] = $account->connections();
$account->kill($last);
eventually(fn () => count($account->connections()) === 1);
echo 'ok';
?>
--EXPECT--
ok
