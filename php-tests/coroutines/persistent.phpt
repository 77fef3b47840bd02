--TEST--
Persistent handles share a session within a coroutine, and not across them
--INI--
rustpool.takeover=1
rustpool.max=3
rustpool.timeout=60
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$dsn = account()->dsn();
$handle = fn () => new PDO($dsn, options: [PDO::ATTR_PERSISTENT => true]);
$handle()->exec("SET @owner = 'main'");
$task = fn (int $number) => function () use ($handle, $number) {
    same(one($first = $handle(), 'SELECT @owner'), null);
    $first->exec("SET @owner = $number");
    Runtime::pause();
    return one($handle(), 'SELECT @owner');
};
same(Runtime::run(...array_map($task, range(0, 5))), range(0, 5));
same(one($handle(), 'SELECT @owner'), 'main');
// A later coroutine may get the address of the one that made this. Revolt would run it in the same Fiber.
if (Runtime::name() !== 'revolt') {
    [$outlasting] = Runtime::run($handle, 'pi');
    $outlasting->exec("SET @owner = 'ended'");
    same(Runtime::run(...array_map($task, [0, 1])), [0, 1]);
    unset($outlasting);
}
echo 'ok';
?>
--EXPECT--
ok
