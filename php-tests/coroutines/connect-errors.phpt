--TEST--
Every waiter gets the connect error itself, and all works after a restart
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Runtime, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$options = ['timeout' => 60];
$getting = fn (RustPool $pool, int $count) => Runtime::run(...array_fill(0, $count, function () use ($pool) {
    $outcome = attempt(fn () => $pool->with(fn ($pdo) => one($pdo, 'SELECT 1')));
    return $outcome instanceof PDOException ? $outcome->getCode() : $outcome;
}));
same($getting($account->pool(1, $options + ['password' => 'wrong']), 3), [1045, 1045, 1045]);

$pool = $account->pool(2, $options);
$server->kill();
same($getting($pool, 5), [2002, 2002, 2002, 2002, 2002]);
$server->start();
same($getting($pool, 5), [1, 1, 1, 1, 1]);
echo 'ok';
?>
--EXPECT--
ok
