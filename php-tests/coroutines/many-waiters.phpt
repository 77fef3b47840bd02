--TEST--
10,000 waiters on $max 8 get each connection in order, with no descriptor or thread each
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--INI--
memory_limit=1G
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$count = getenv('RUSTPOOL_VALGRIND') ? 100 : 10000;
$account = account();
$pool = $account->pool(8, ['timeout' => INF]);
[$served, $peak] = [[], null];
$work = function (int $number, PDO $pdo) use (&$served, &$peak, $pool) {
    $id = id($pdo);
    $served[$id][] = $number;
    // A login has a thread for a moment.
    $peak ??= count($served) === 8 && ($pool->stats()['waiting'] > 50 || $number > 50) ? footprint() : null;
};
$before = footprint();
$tasks = array_map(fn ($number) => fn (PDO $pdo) => $work($number, $pdo), range(1, $count));
// The built-in scheduler has coroutines only as parallel()'s tasks.
Runtime::name() === 'builtin'
    ? $pool->parallel($tasks)
    : Runtime::run(...array_map(fn ($task) => fn () => $pool->with($task), $tasks));

// Two threads wake waiters, so two that have each been given a connection may resume in either order.
foreach ($served as $numbers) {
    $sorted = $numbers;
    sort($sorted);
    same(array_slice(array_diff_assoc($numbers, $sorted), 0, 10, true), [], 'out of order');
}
same(array_sum(array_map(count(...), $served)), $count);
same([count($served), count($account->connections())], [8, 8]);
same([$peak['fds'] - $before['fds'] < 30, $peak['threads']], [true, $before['threads']]);
stats_become($pool, ['in_use' => 0, 'waiting' => 0, 'created' => 8]);
echo 'ok';
?>
--EXPECT--
ok
