--TEST--
A Fiber that is destroyed while it waits loses no slot or permit
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

RustPool::setScheduler(new class implements RustPool\Scheduler {
    public function current(): ?object
    {
        return Fiber::getCurrent() ? WeakReference::create(Fiber::getCurrent()) : null;
    }

    public function suspend(): void
    {
        Fiber::suspend();
    }

    public function resume(object $coroutine): void
    {
        $coroutine->get()?->resume();
    }

    public function poll(mixed $stream, ?float $timeout): void
    {
        Fiber::suspend();
    }
});
$account = account();
$pool = $account->pool(2);
$semaphore = new RustPool\Semaphore(1);
$pool->warm(2);
$waits = [
    fn () => $pool->transaction(id(...)),
    fn () => $pool->parallel(array_fill(0, 3, fn ($pdo) => $pdo->query('SELECT SLEEP(100)'))),
    $pool->get(...),
    function () use ($account) {
        try {
            Fiber::suspend();
        } finally {
            $GLOBALS['tidied'] = one($account->admin(), 'SELECT 1');
        }
    },
    fn () => $semaphore->with(Fiber::suspend(...)),
    $semaphore->acquire(...),
];
$fibers = array_map(fn ($wait) => new Fiber($wait), $waits);
array_map(fn ($fiber) => $fiber->start(), $fibers);
stats_become($pool, ['in_use' => 2, 'waiting' => 2]);
unset($fibers);
same($tidied, 1);

stats_become($pool, ['in_use' => 0, 'waiting' => 0]);
$semaphore->acquire(0);
same(array_map(fn ($pdo) => one($pdo, 'SELECT 1'), [$pool->get(), $pool->get()]), [1, 1]);
eventually(fn () => count($account->connections()) === 2);
echo 'ok';
?>
--EXPECT--
ok
