--TEST--
A cancelled coroutine's catch runs although the scheduler throws and catches meanwhile
--FILE--
<?php
use RustPool\Examples\FiberLoop;

require __DIR__ . '/../support/bootstrap.php';
require __DIR__ . '/../../examples/FiberLoop.php';

RustPool::setScheduler(new class ($loop = new FiberLoop()) implements RustPool\Scheduler {
    public function __construct(private FiberLoop $loop)
    {
    }

    public function current(): ?object
    {
        return $this->loop->current();
    }

    public function suspend(): void
    {
        $this->loop->suspend();
    }

    public function resume(object $coroutine): void
    {
        attempt(fn () => throw new LogicException());
        $this->loop->resume($coroutine);
    }

    public function poll(mixed $stream, ?float $timeout): void
    {
        $this->loop->poll($stream, $GLOBALS['isStuck'] ? 0.01 : $timeout);
        if ($GLOBALS['isStuck'] && $GLOBALS['pool']->stats()['waiting'] === 1) {
            $GLOBALS['isStuck'] = false;
            throw new RuntimeException('cancelled');
        }
    }
});
[$isStuck, $seen] = [false, []];
$pool = account()->pool(1, ['timeout' => 60, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]);
$loop->spawn(function () use ($pool, $loop, &$isStuck, &$seen) {
    $rows = $pool->get()->query(numbers(10, "REPEAT('x', 100000), SLEEP(IF(n = 5, 100, 0))"));
    $loop->spawn(function () use ($pool, &$seen) {
        $seen[] = one($pool->get(), "SELECT 'served'");
    });
    try {
        // In a foreach, the engine calls the driver with no frame of its own in between.
        foreach ($rows as $row) {
            $isStuck = true;
        }
    } catch (RuntimeException) {
        $seen[] = 'caught';
    }
});
$loop->run();
same($seen, ['caught', 'served']);
echo 'ok';
?>
--EXPECT--
ok
