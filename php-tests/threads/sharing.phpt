--TEST--
host_max spans processes with threads, sessions move between threads, and deadlocks are found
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
$account->admin()->exec('CREATE TABLE visits (id SERIAL, who TEXT)');
$ini = ['rustpool.shared_dir' => temp_dir()];
$hosts = [new ThreadHost($account, $ini), new ThreadHost($account, $ini)];
$threads = [...$hosts[0]->threads(8), ...$hosts[1]->threads(8)];
$pool = '(new RustPool(getenv("DSN"), 4, ["name" => "both", "multiplex" => true, "host_max" => 2, "timeout" => 30]))';
foreach ($threads as $number => $thread) {
    $thread->send("\$pdo = {$pool}->get();
        \$pdo->exec('SET @me = $number');
        for (\$turn = 0; \$turn < 40; \$turn++) {
            \$pdo->exec(\"INSERT INTO visits (who) VALUES (CONCAT(@me, '-\$turn'))\");
            usleep(mt_rand(0, 2000));
            same(one(\$pdo, 'SELECT who FROM visits WHERE id = LAST_INSERT_ID()'), \"$number-\$turn\");
        }");
}
array_map(fn ($thread) => same($thread->receive(), ''), $threads);
$counts = $threads[0]->run('[metric("created_total{pool=\"both\"}"), metric("hand_overs_total{pool=\"both\"}") > 0]');
same($counts, [2, true]);

// Each has one of $max, and wants another. One gives up at once, which frees the other.
$pool = '(new RustPool(getenv("DSN"), 2, ["multiplex" => true, "host_max" => 9, "timeout" => 600]))';
$ini = ['rustpool.shared_dir' => temp_dir()];
$pair = ($host = new ThreadHost($account, $ini))->loops(2);
array_map(fn ($thread) => same($thread->run("(\$first = {$pool}->get())->beginTransaction()"), true), $pair);
foreach ($pair as $thread) {
    $thread->start("[(\$it = attempt(fn () => one({$pool}->get(), 'SELECT 1'))) === 1 ? 'served' : \$it->getMessage(),
        \$first = null][0]");
}
$outcomes = array_map(fn ($thread) => $thread->result(), $pair);
contains(implode($outcomes), 'the 2 of $max are all pinned by callers that wait for one more');
same(in_array('served', $outcomes), true, implode($outcomes));
echo 'ok';
?>
--EXPECT--
ok
