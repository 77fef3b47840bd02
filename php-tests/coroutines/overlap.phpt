--TEST--
A slow query suspends only its coroutine
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$lock = "'$account->name'";
foreach ([true, false] as $emulate) {
    $pool = $account->pool(4, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    one($admin, "SELECT GET_LOCK($lock, 0)");
    $blocked = fn (string $token) => function () use ($pool, $lock, $token) {
        $pdo = $pool->get();
        $row = run($pdo, "SELECT ?, GET_LOCK($lock, 30), RELEASE_LOCK($lock)", [$token])->fetch(PDO::FETCH_NUM);
        $pool->put($pdo);
        return $row;
    };
    $release = function () use ($account, $admin, $lock) {
        Runtime::until(fn () => count($account->connections("state = 'User lock'")) === 3);
        return one($admin, "SELECT RELEASE_LOCK($lock)");
    };
    same(Runtime::run($blocked('a'), $blocked('b'), $blocked('c'), $release), [
        ['a', 1, 1],
        ['b', 1, 1],
        ['c', 1, 1],
        1,
    ]);
}
echo 'ok';
?>
--EXPECT--
ok
