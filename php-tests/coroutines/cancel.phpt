--TEST--
A cancelled waiter loses no slot or permit, and a connection left mid-reply is discarded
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
$pool = $account->pool(1, ['timeout' => 60]);
$semaphore = new RustPool\Semaphore(1);

// The victim waits first, so under a scheduler it is the one that polls for the others.
$cancelling = function (callable $wait, callable $isWaiting, callable $free, callable $next) {
    $cancel = null;
    return Runtime::run(
        function () use (&$cancel, $wait) {
            $cancel = Runtime::canceller();
            throws(RuntimeException::class, 'cancel', $wait);
        },
        $next,
        function () use (&$cancel, $isWaiting, $free) {
            Runtime::until($isWaiting);
            $cancel();
            Runtime::pause();
            $free();
        },
    )[1];
};

$held = $pool->get();
$id = id($held);
$bothWait = fn () => $pool->stats()['waiting'] === 2;
same($cancelling($pool->get(...), $bothWait, fn () => $pool->put($held), fn () => $pool->with(id(...))), $id);

$semaphore->acquire();
same($cancelling($semaphore->acquire(...), fn () => true, $semaphore->release(...), fn () => $semaphore->with(
    'pi',
)), M_PI);
$semaphore->acquire(0);

$sleeps = fn () => $pool->with(fn ($pdo) => $pdo->query('SELECT SLEEP(100)'));
$isAsleep = fn () => $account->connections("state = 'User sleep'") === [$id];
same($cancelling($sleeps, $isAsleep, 'pi', fn () => $pool->with(id(...))) === $id, false);
eventually(fn () => !in_array($id, $account->connections()));
stats_become($pool, ['open' => 1, 'in_use' => 0, 'waiting' => 0]);
echo 'ok';
?>
--EXPECT--
ok
