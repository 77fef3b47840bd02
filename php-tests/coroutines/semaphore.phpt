--TEST--
A Semaphore is fair, keeps to its count, and suspends only the waiter
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$semaphore = new RustPool\Semaphore(2);
[$order, $inside, $most] = [[], 0, 0];
$work = function (int $number) use (&$order, &$inside, &$most) {
    $order[] = $number;
    $most = max($most, ++$inside);
    Runtime::pause();
    $inside--;
    return $number;
};
$numbers = range(0, 9);
same(Runtime::run(...array_map(fn ($n) => fn () => $semaphore->with(fn () => $work($n)), $numbers)), $numbers);
same([$order, $most], [$numbers, 2]);

throws(LogicException::class, 'mine', fn () => $semaphore->with(fn () => throw new LogicException('mine')));
throws(Error::class, 'no permit out', $semaphore->release(...));
$semaphore->acquire(0);
$semaphore->acquire(0);
throws(RustPool\TimeoutException::class, 'no permit within 0 s', fn () => $semaphore->acquire(0));
throws(RustPool\TimeoutException::class, 'within 0.01 s', fn () => $semaphore->acquire(0.01));
if (Runtime::name() === 'builtin') {
    throws(RustPool\TimeoutException::class, 'nothing could release one', $semaphore->acquire(...));
}
throws(ValueError::class, '$timeout', fn () => $semaphore->acquire(NAN));
throws(ValueError::class, '$permits', fn () => new RustPool\Semaphore(0));
echo 'ok';
?>
--EXPECT--
ok
