--TEST--
The takeover's default max leaves no thread waiting, and mysqli's counters stay right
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
$ini = ['rustpool.takeover' => 1, 'rustpool.timeout' => 0];
$host = new ThreadHost($account, $ini);
$threads = $host->loops(40);
$link = $account->linkCode('p:127.0.0.1');
foreach ($threads as $thread) {
    same($thread->run("[is_pooled(\$pdo = new PDO(getenv('DSN'))), is_pooled(\$link = $link)]"), [true, true]);
}
same(count($account->connections()), 80);

$sent = fn () => (int) $threads[0]->run('mysqli_get_client_stats()["packets_sent"]');
$start = $sent();
$threads[0]->run('one($link, "SELECT 1")');
$before = $sent();
foreach ($threads as $number => $thread) {
    $thread->start("array_sum(array_map(fn () => one(\$link, 'SELECT $number'), range(1, 100)))");
}
array_map(fn ($thread, $number) => same($thread->result(), 100 * $number), $threads, array_keys($threads));
same($sent() - $before, 4000 * ($before - $start), 'counted for the process');
same($threads[1]->run('[$link->close(), mysqli_get_links_stats()["active_plinks"]]'), [true, 0]);
same($threads[2]->run('mysqli_get_links_stats()["active_plinks"]'), 1, 'counted for each thread');

// A max that is given holds for all threads.
array_map(fn ($thread) => $thread->end(), $threads);
$host->reload(['rustpool.max' => 1] + $ini);
same(($holder = $host->thread()->loop())->run('is_pooled($pdo = new PDO(getenv("DSN")))'), true);
contains($host->thread()->run('new PDO(getenv("DSN"))'), '1 of 1 in use');
same(ini_get('rustpool.max'), '32', 'on the command line');
echo 'ok';
?>
--EXPECT--
ok
