--TEST--
A wait for host_max suspends only the caller
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Runtime, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$options = ['host_max' => 1, 'timeout' => 60];
$holder = new Worker($account, 1, $options);
$holder->run('id($held = $pool->get())');
$pool = $account->pool(1, $options);
same(Runtime::run(fn () => $pool->with(fn ($pdo) => one($pdo, 'SELECT 1')), function () use ($pool, $holder) {
    Runtime::until(fn () => $pool->stats()['waiting'] === 1);
    return $holder->run('$pool->put($held)');
}), [1, null]);
echo 'ok';
?>
--EXPECT--
ok
