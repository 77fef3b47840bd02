--TEST--
However a request or its thread ends, its work is rolled back and no other thread notices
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
$account->admin()->exec('CREATE TABLE rows_ (n INT PRIMARY KEY)');
$host = new ThreadHost($account, ['rustpool.takeover' => 1, 'rustpool.max' => 1, 'memory_limit' => '16M']);
$pool = '(new RustPool(getenv("DSN"), 2))';
$bystander = $host->thread()->loop();
$bystander->run("(\$pdo = {$pool}->get())->exec('BEGIN; INSERT INTO rows_ VALUES (0)')");

$link = $account->linkCode();
$ways = ["{$pool}->get()", 'new PDO(getenv("DSN"), null, null, [PDO::ATTR_PERSISTENT => true])', $link];
$endings = [
    'exit;' => '',
    'trigger_error("boom", E_USER_ERROR);' => 'boom',
    'str_repeat("x", 32 << 20);' => 'Allowed memory size',
    'set_time_limit(1); while (true);' => 'Maximum execution time',
    'host_abandon_thread();' => null,
    "(new RustPool(getenv('DSN'), 3))->parallel([fn (\$it) => \$it->exec('DO SLEEP(30)'),
        fn () => host_abandon_thread()]);" => null,
];
foreach ($endings as $ending => $said) {
    foreach (str_contains($ending, 'time_limit') ? [$ways[0]] : $ways as $way) {
        $write = "(\$db = $way)->query('BEGIN') && \$db->query('INSERT INTO rows_ VALUES (1)')";
        ($thread = $host->thread())->send("$write; $ending");
        $said === null ? same($thread->receive(), null, $ending) : contains($thread->receive(), $said);
        // This would wait if the connection or the row's lock were still held.
        same(($next = $host->thread())->run("[$write, (int) one(\$db, 'SELECT SUM(n) FROM rows_')]"), [true, 1], $way);
        same([$thread->end(), $next->end()], ['', '']);
    }
}
becomes(fn () => $account->connections("info LIKE 'DO SLEEP%'"), []);
$bystander->run('$pdo->exec("COMMIT")');
same(run($account->admin(), 'SELECT n FROM rows_')->fetchAll(PDO::FETCH_COLUMN), [0]);
echo 'ok';
?>
--EXPECT--
ok
