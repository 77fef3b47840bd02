--TEST--
The same calls work in a destructor, where PHP may forbid a switch, and at the script's end
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$pool = account()->pool(2);
$seen = new ArrayObject();
Runtime::run(function () use ($pool, $seen) {
    $object = new class ($pool, $seen) {
        public function __construct(private RustPool $pool, private ArrayObject $seen)
        {
        }

        public function __destruct()
        {
            $this->seen[] = $this->pool->transaction(fn ($pdo) => one($pdo, 'SELECT 1'));
            $this->seen[] = $this->pool->parallel([fn ($pdo) => one($pdo, 'SELECT 2'), fn () => 3]);
        }
    };
    unset($object);
}, Runtime::pause(...));
same($seen->getArrayCopy(), [1, [2, 3]]);

// One coroutine that waits in a destructor must not make the others block.
$semaphore = new RustPool\Semaphore(1);
$inDestructor = fn (callable $work) => new class ($work) {
    public function __construct(private $work)
    {
    }

    public function __destruct()
    {
        ($this->work)();
    }
};
$take = fn () => $semaphore->with(Runtime::pause(...));
Runtime::run(fn () => (bool) $inDestructor(fn () => $pool->get()->exec('DO SLEEP(0.1)')), $take, $take);
$last = $inDestructor(fn () => print(implode($pool->parallel([fn ($pdo) => one($pdo, "SELECT 'o'"), fn () => 'k']))));
?>
--EXPECT--
ok
