--TEST--
parallel() overlaps, keeps keys, nests, and stops at a failure, inside any runtime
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
$pool = $account->pool(3, ['timeout' => 0.3]);
$pool->warm(3);
Runtime::run(function () use ($account, $pool) {
    // Each takes its own lock, then goes on only once it has seen the other's.
    $meet = fn (string $mine, string $theirs) => function (PDO $pdo) use ($account, $mine, $theirs) {
        one($pdo, "SELECT GET_LOCK('$account->name$mine', 0)");
        Runtime::until(fn () => one($pdo, "SELECT IS_USED_LOCK('$account->name$theirs')"));
        one($pdo, "SELECT GET_LOCK('$account->name$mine-done', 0)");
        Runtime::until(fn () => one($pdo, "SELECT IS_USED_LOCK('$account->name$theirs-done')") || $mine === 'b');
        $mine === 'b' && Runtime::until(fn () => !one($pdo, "SELECT IS_USED_LOCK('$account->name$theirs')"));
        return $mine;
    };
    same($pool->parallel(['x' => $meet('a', 'b'), 7 => $meet('b', 'a')]), ['x' => 'a', 7 => 'b']);
    same($pool->parallel([]), []);
    same($pool->parallel((fn () => yield from ['k' => fn () => 1, "\xff" => fn () => 2])()), ['k' => 1, "\xff" => 2]);

    $other = $account->pool(2, ['timeout' => 60]);
    $nested = fn () => array_sum($other->parallel(array_fill(0, 3, fn ($pdo) => one($pdo, 'SELECT 1'))));
    same($pool->parallel([$nested, $nested, $nested, $nested]), [3, 3, 3, 3]);
    $greedy = fn () => $pool->parallel([id(...), id(...)]);
    $inner = fn (PDO $pdo) => [Runtime::until(fn () => $pool->stats()['in_use'] === 3), $greedy()];
    throws(RustPool\TimeoutException::class, '3 of 3 in use', fn () => $pool->parallel([$inner, $inner, $inner]));

    $held = [$pool->get(60), $pool->get(60)];
    $slow = fn (PDO $pdo) => one($pdo, 'SELECT SLEEP(0.4)');
    same($pool->parallel([$slow, $slow]), [0, 0], 'with the rest of the pool out');
    unset($held);

    $log = [];
    $task = function (int $number) use (&$log) {
        $log[] = "start $number";
        Runtime::until(function () use (&$log, $number) {
            return $number === 0 ? in_array('start 1', $log) : in_array('end 0', $log);
        });
        $log[] = "end $number";
        throw new LogicException("task $number");
    };
    $tasks = array_map(fn ($number) => fn () => $task($number), range(0, 4));
    throws(LogicException::class, 'task 0', fn () => $other->parallel($tasks));
    same($log, ['start 0', 'start 1', 'end 0', 'end 1']);
});
stats_become($pool, ['in_use' => 0, 'waiting' => 0]);
echo 'ok';
?>
--EXPECT--
ok
