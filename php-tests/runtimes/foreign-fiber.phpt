--TEST--
Somebody else's Fiber is never suspended, and a task that suspends its own does not hang
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$pool = account()->pool(2);
$fiber = new Fiber(function () use ($pool) {
    $slow = fn (PDO $pdo) => one($pdo, 'SELECT SLEEP(0.01) + 1');
    $inOwnFiber = function (PDO $pdo) use ($slow) {
        ($fiber = new Fiber($slow))->start($pdo);
        return $fiber->getReturn();
    };
    return [$pool->with($slow), $pool->parallel([$slow, $inOwnFiber])];
});
$fiber->start();
same([$fiber->isTerminated(), $fiber->getReturn()], [true, [1, [1, 1]]]);

throws(Error::class, 'setScheduler()', fn () => $pool->parallel([fn () => Fiber::suspend(), id(...)]));
throws(TypeError::class, 'task "b" is not callable', fn () => $pool->parallel(['a' => id(...), 'b' => 5]));
throws(ValueError::class, 'distinct', fn () => $pool->parallel((function () {
    yield from [id(...)];
    yield from [id(...)];
})()));
throws(Error::class, 'revolt/event-loop', fn () => new RustPool\RevoltScheduler());
stats_become($pool, ['in_use' => 0, 'waiting' => 0]);
echo 'ok';
?>
--EXPECT--
ok
