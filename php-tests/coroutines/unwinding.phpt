--TEST--
A catch runs although its coroutine waits, and others throw, while the exception is on its way
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$pool = account()->pool(1, ['timeout' => 60]);
$unwinds = function () use ($pool) {
    $pdo = $pool->get();
    $guard = new class ($pdo) {
        public function __construct(private PDO $pdo)
        {
        }

        public function __destruct()
        {
            $this->pdo->exec('DO SLEEP(0.02)');
        }
    };
    Runtime::pause();
    throw new LogicException('mine');
};
$catches = function () use ($unwinds) {
    try {
        $unwinds();
    } catch (LogicException) {
        return 'caught';
    }
};
same(Runtime::run($catches, $catches, $catches), ['caught', 'caught', 'caught']);
echo 'ok';
?>
--EXPECT--
ok
