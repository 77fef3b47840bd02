--TEST--
A catch runs although another coroutine throws while its exception is on the way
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
$pool = $account->pool(2, [PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]);
$pool->warm(2);
$cancel = null;
$sleepers = fn () => count($account->connections("state = 'User sleep'"));
// In a foreach, the engine calls the driver with no frame of its own in between.
$victim = function () use ($pool, &$cancel) {
    $rows = $pool->get()->query(numbers(100, "REPEAT('x', 100000), SLEEP(IF(n = 50, 100, 0))"));
    $cancel = Runtime::canceller();
    try {
        foreach ($rows as $row) {
        }
    } catch (RuntimeException) {
        return 'caught';
    }
};
$bystander = function () use ($pool) {
    return attempt(fn () => $pool->get()->exec('DO SLEEP(2); DO nope'))->errorInfo[1];
};
$canceller = function () use (&$cancel, $sleepers) {
    Runtime::until(fn () => $sleepers() === 2);
    $cancel();
};
same(Runtime::run($victim, $bystander, $canceller), ['caught', 1054, null]);
echo 'ok';
?>
--EXPECT--
ok
