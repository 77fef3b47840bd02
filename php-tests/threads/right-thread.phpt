--TEST--
Log lines, leak reports and password closures reach the thread that they belong to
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
$host = new ThreadHost($account);
$threads = $host->loops(4);
foreach ($threads as $number => $thread) {
    $thread->run("[ini_set('error_log', '$host->dir/$number'), \$me = $number, \$calls = []]");
}
$log = fn (int|string $name) => (string) @file_get_contents("$host->dir/$name");

$pool = '(new RustPool(getenv("DSN"), 4, ["slow_after" => 0.001]))';
foreach ($threads as $number => $thread) {
    $thread->start("array_map(fn () => one({$pool}->get(), 'SELECT 1 AS of_$number, SLEEP(0.002)'), range(1, 50))");
}
foreach ($threads as $number => $thread) {
    $thread->result();
    same([substr_count($log($number), "of_$number"), substr_count($log($number), "\n")], [50, 50]);
}

// The others run code meanwhile, and so are interrupted too.
$pool = '(new RustPool(getenv("DSN"), 4, ["leak_after" => 0.05]))';
$isLogged = "fn () => str_contains(file_get_contents('$host->dir/2'), 'possible leak')";
foreach ($threads as $number => $thread) {
    $thread->start("[\$me === 2 && \$held = {$pool}->get(), eventually($isLogged)]");
}
array_map(fn ($thread) => $thread->result(), $threads);
same(array_map(fn ($number) => substr_count($log($number), 'possible leak'), range(0, 3)), [0, 0, 1, 0]);

// A closure sees its own thread's variables, and one that fails has no effect on the others.
$closure = 'function () use ($me) {
    $GLOBALS["calls"][] = $me;
    usleep(20000);
    return $me === 0 ? throw new Exception("no token") : "' . $account::PASSWORD . '";
}';
$dsn = explode(';password=', $account->dsn())[0];
$pool = "(new RustPool('$dsn', 4, ['name' => 'tokens', 'password' => $closure]))";
same($threads[0]->run("{$pool}->get()"), 'no token');
foreach ([1, 2, 3] as $number) {
    $threads[$number]->start("[one(\$pdo = {$pool}->get(), 'SELECT 1'), array_diff(\$calls, [\$me]), count(\$calls)]");
}
$seen = array_map(fn ($number) => $threads[$number]->result(), [1, 2, 3]);
same([array_column($seen, 0), array_column($seen, 1)], [[1, 1, 1], [[], [], []]]);
same(array_sum(array_column($seen, 2)) > 0, true);

// While one thread is in its closure, another gets the connection that comes back, and does not call its own.
$options = "'name' => 'slow', 'reset' => 'auto', 'ping_on_return' => false";
$pool = fn (string $work) => "(new RustPool('$dsn', 2, [$options, 'password' => fn () => [$work, '"
    . $account::PASSWORD . "'][1]]))";
$id = $threads[1]->run("id(\$pdo = {$pool('0')}->get())");
$stay = "touch('$host->dir/in') && eventually(fn () => is_file('$host->dir/out'))";
$threads[0]->start("(bool) {$pool($stay)}->get(30)");
eventually(fn () => is_file("$host->dir/in"));
$threads[1]->run('$pdo = null');
same($threads[2]->run("id({$pool('throw new Exception()')}->get())"), $id);
touch("$host->dir/out");
same($threads[0]->result(), true);

// A line of the background goes to one log, whichever thread comes first.
$port = free_port();
$threads[0]->run("new RustPool('{$account->dsn($port)}', 1, ['min_idle' => 1])");
$count = fn () => substr_count(implode(array_map($log, range(0, 3))), 'a login has failed');
eventually(fn () => array_map(fn ($thread) => $thread->run('1'), $threads) && $count() > 0);
same($count(), 1);

// A statement that goes with its request leaves no line for the next one's log.
$slow = '(new RustPool(getenv("DSN"), 1, ["slow_after" => 0.001, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]))';
$unread = fn (string $name) => "\$it = {$slow}->get()->query('SELECT SLEEP(0.002) AS $name'); \$twice = \$it;";
($last = $host->thread())->send($unread('unread'));
same($last->receive(), '');
contains($log('log'), 'unread');
echo 'ok';
?>
--EXPECT--
ok
