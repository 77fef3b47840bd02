--TEST--
Metrics match a known workload over several processes, and outlive them
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$name = "a \"b\"\\\n$account->name";
$options = ['name' => $name, 'leak_after' => 1, 'reset' => 'auto', PDO::ATTR_EMULATE_PREPARES => false];
$workers = array_map(fn ($max) => new Worker($account, $max, $options, ['error_log' => '/dev/null']), [1, 1, 2]);
// With no room to spare, a late return trip opens no further connection.
$workers[2]->run('$first = $pool->get()');
foreach ($workers as $worker) {
    $worker->run('array_map(fn () => $pool->with(fn ($pdo) => one($pdo, "SELECT 1")), range(1, 5))');
}
$workers[0]->run(
    '[$pool->with(fn ($pdo) => $pdo->exec("SET @a = 1")), stats_become($pool, ["resets" => 1]), $pool->drain()]',
);
$account->kill($workers[1]->run('$pool->with(id(...))'));
$workers[1]->run('$pool->put($pool->get())');
$workers[2]->run('$second = $pool->get()');
contains($workers[2]->run('$pool->get(0.01)'), 'no connection within');
$workers[2]->run('stats_become($pool, ["leaks" => 2])');
$workers[2]->start('$pool->get(INF)');

$expect = function (array $expected) use ($name) {
    $label = 'pool="' . addcslashes($name, "\"\\\n") . '"';
    $read = fn () => array_map(
        function ($series) use ($label) {
            [$name, $more] = explode(' ', $series) + ['', ''];
            return (int) metric($name . '{' . $label . ($more ? ",$more" : '') . '}');
        },
        array_combine(array_keys($expected), array_keys($expected)),
    );
    becomes($read, $expected);
};
$counters = [
    'acquired_total' => 20,
    'created_total' => 5,
    'broken_total' => 1,
    'timeouts_total' => 1,
    'resets_total' => 1,
    'leaks_total' => 2,
    'statement_cache_hits_total' => 12,
    'statement_cache_misses_total' => 4,
    'closed_total reason="broken"' => 1,
    'closed_total reason="drained"' => 1,
    'wait_seconds_count' => 21,
    'wait_seconds_bucket le="+Inf"' => 21,
    'hold_seconds_count' => 18,
    'connect_seconds_count' => 5,
];
$gauges = fn (...$values) => array_combine([
    'connections state="idle"',
    'connections state="in_use"',
    'waiters',
    'max_connections',
], $values);
$expect($counters + $gauges(1, 2, 1, 4));

unset($worker, $workers[2]);
$expect($counters + $gauges(1, 0, 0, 2));
$successor = new Worker($account, 2, $options);
same($successor->run('[$pool->put($pool->get()), $pool->stats()["acquired"]]'), [null, 1]);
$expect(['acquired_total' => 21] + $gauges(2, 0, 0, 4));
echo 'ok';
?>
--EXPECT--
ok
