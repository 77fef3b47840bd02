--TEST--
Threads that come and go leave no memory and no descriptor behind
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('threads');
?>
--FILE--
<?php
use RustPool\Testing\ThreadHost;

require __DIR__ . '/../support/bootstrap.php';


$account = account();
$ini = ['rustpool.takeover' => 1, 'rustpool.per_host' => '127.0.0.1?timeout=5', 'rustpool.shared_dir' => temp_dir()];
$host = new ThreadHost($account, $ini);
$options = "['audit' => true, 'host_max' => 8, 'multiplex' => true, 'slow_after' => 0.001, 'leak_after' => 60]";
$work = "[
    (new RustPool(getenv('DSN'), 2, $options))
        ->parallel([fn (\$pdo) => one(\$pdo, 'SELECT 1, SLEEP(0.001)'), id(...)])[0],
    one(new PDO(getenv('DSN'), null, null, [PDO::ATTR_PERSISTENT => true]), 'SELECT 2'),
    one({$account->linkCode()}, 'SELECT 3'),
]";
$observer = $host->thread();
$after = function (int $count) use ($host, $observer, $work) {
    for (; $count > 0; $count--) {
        same(($thread = $host->thread())->run($work), [1, 2, '3']);
        same($thread->end(), '');
    }
    return [$observer->run('host_allocated_bytes()'), footprint($host->process->pid)['fds']];
};
// A pool grows now and then, as by a further connection. A leak shows in every part of the run.
$looks = array_map($after, array_fill(0, 6, 150));
$least = fn (int $kind) => min(array_map(fn (int $at) => $looks[$at][$kind] - $looks[$at - 1][$kind], range(1, 5)));
same([$least(0) < 150 * 16, $least(1) <= 0], [true, true], 'bytes and descriptors: ' . json_encode($looks));
echo 'ok';
?>
--EXPECT--
ok
