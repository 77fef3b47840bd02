--TEST--
An event and a deadline that fall into one turn of the loop each resume their waiter once
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

foreach (range(1, 5) as $round) {
    [$kept, $released] = [new RustPool\Semaphore(1), new RustPool\Semaphore(1)];
    $kept->acquire();
    $released->acquire();
    $outcomes = Runtime::run(
        fn () => attempt(fn () => $kept->acquire(0.05)) instanceof RustPool\TimeoutException ? 'timed out' : 'served',
        fn () => [$released->acquire(60), 'served'][1],
        function () use ($released) {
            Runtime::pause();
            $released->release();
            // No runtime can switch here, so the deadline passes before the loop has seen the release.
            for ($until = microtime(true) + 0.08; microtime(true) < $until;) {
                continue;
            }
            return 'released';
        },
    );
    same($outcomes, ['timed out', 'served', 'released']);
}
echo 'ok';
?>
--EXPECT--
ok
