--TEST--
After a module shutdown and a new start-up in one process, all works with the new settings
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('threads');
?>
--FILE--
<?php
use RustPool\Testing\{Process, ThreadHost};

require __DIR__ . '/../support/bootstrap.php';


$account = account();
$host = new ThreadHost($account);
$link = $account->linkCode();
foreach ([1, 0, 1, 1] as $round => $isOn) {
    $folder = temp_dir();
    $host->reload([
        'rustpool.takeover' => $isOn, 'rustpool.shared_dir' => $folder, 'error_log' => "$folder/log",
        'rustpool.init[]' => "SET @round = $round", 'rustpool.leak_after' => 0.01,
    ]);
    becomes($account->connections(...), []);
    $threads = $host->threads(2);
    foreach ($threads as $thread) {
        foreach (['new PDO(getenv("DSN"))', $link] as $way) {
            $seen = $thread->run("[is_pooled(\$db = $way), json_decode(one(\$db, 'SELECT @round') ?? 'null')]");
            same($seen, $isOn ? [true, $round] : [false, null], $way);
        }
        $pool = 'new RustPool(getenv("DSN"), 1, ["name" => "own", "host_max" => 2, "leak_after" => 0.01])';
        same($thread->run("(\$pool = $pool)->parallel([fn (PDO \$pdo) => one(\$pdo, 'SELECT 7')])"), [7]);
        $thrown = $thread->run("attempt(fn () => [(\$pool = $pool)->get(), \$pool->get(0)])::class");
        same($thrown, RustPool\TimeoutException::class);
    }
    same($threads[0]->run('metric("acquired_total{pool=\"own\"}")'), 4, 'counted in the new folder');
    // Only the interrupt can write the line while this runs.
    $isLogged = "fn () => str_contains((string) @file_get_contents('$folder/log'), 'own: possible leak')";
    same($threads[1]->run("[\$pdo = ($pool)->get(), eventually($isLogged)][1]"), null);
    array_map(fn ($thread) => same($thread->end(), ''), $threads);
}

// A line that no request has written is written at the shutdown.
[$listener, $port] = silent_listener();
$options = '["name" => "late", "min_idle" => 1, "connect_timeout" => 0.2]';
$host->thread()->run("(bool) new RustPool('{$account->dsn($port)}', 1, $options)");
$read = fn () => Process::output(Process::php('echo RustPool::metrics();', ['rustpool.shared_dir' => $folder]));
eventually(fn () => metric('connect_errors_total{pool="late"}', $read()) >= 2);
$host->reload();
contains(file_get_contents("$folder/log"), 'RustPool late: background');
echo 'ok';
?>
--EXPECT--
ok
