--TEST--
A password's closure ends with its request, and a request that ends inside it costs the pool nothing
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Fpm};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$fpm = new Fpm(1, ['DSN' => $account->dsn(), 'SECRET' => Account::PASSWORD]);
$request = fn (string $closure, string $call) => $fpm->run('$pool = new RustPool(getenv("DSN"), 1,
    ["name" => "app", "host_max" => 1, "password" => function () { ' . $closure . '; return getenv("SECRET"); }]);
    ' . $call . '; echo " ", $pool->stats()["created"];');
foreach (['$pool->get()', '$pool->warm()', '$pool->parallel([fn () => 1])'] as $call) {
    same($request('exit("left")', $call), 'left');
    contains($request('str_repeat("x", 1 << 30)', $call), 'Allowed memory size');
}
$call = 'register_shutdown_function(function () use ($pool) {
    $GLOBALS["isLate"] = true;
    echo " logged ", $pool->get()->query("SELECT 1")->fetchColumn();
    $pool->drain();
}); $pool->get(30)';
contains($request('isset($GLOBALS["isLate"]) || str_repeat("x", 1 << 30)', $call), ' logged 1');
same($request('echo "first"', '$pool->get()'), 'first 2');
same($request('echo "second"', '$pool->get()'), ' 2');
same($request('echo "third"', '$pool->drain(); $pool->get()'), 'third 3');
echo 'ok';
?>
--EXPECT--
ok
