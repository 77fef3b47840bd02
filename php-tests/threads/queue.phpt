--TEST--
All threads share a pool, its $max and its fair queue, and a timeout names the others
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
$account->admin()->exec('CREATE TABLE turns (id SERIAL, who INT)');
$host = new ThreadHost($account);
$pool = '(new RustPool(getenv("DSN"), 2))';
[$first, $second, $observer] = $host->loops(3);
// The same line and the same path on both threads.
$ids = array_map(fn ($thread) => $thread->run("id(\$pdo = {$pool}->get())", '/hold?secret'), [$first, $second]);
same($account->connections(), $ids);

$message = $observer->run("{$pool}->get(0.01)", '/late');
contains($message, '2 of 2 in use');
same(preg_match_all("~pid {$host->process->pid} at \S+\.php:1 in GET /hold for~", $message), 2, $message);
$message = $first->run("{$pool}->get(0.01)", '/hold');
same([substr_count($message, 'taken at'), substr_count($message, 'pid ')], [1, 1], $message);

$waiters = $host->threads(8);
foreach ($waiters as $number => $waiter) {
    $waiter->start("[(\$pdo = {$pool}->get(30))->exec('INSERT INTO turns (who) VALUES ($number)'), id(\$pdo)]");
    becomes(fn () => $observer->run("{$pool}->stats()['waiting']"), $number + 1);
}
// Each waiter's lease ends with its request.
$first->run('$pdo = null');
array_map(fn ($waiter) => same($waiter->result(), [1, $ids[0]]), $waiters);
same(run($account->admin(), 'SELECT who FROM turns ORDER BY id')->fetchAll(PDO::FETCH_COLUMN), range(0, 7));
same($observer->run("array_intersect_key({$pool}->stats(), ['in_use' => 0, 'created' => 0])"), [
    'in_use' => 1,
    'created' => 2,
]);
echo 'ok';
?>
--EXPECT--
ok
