--TEST--
However a request ends, its connection comes back rolled back and its locks go
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (id INT PRIMARY KEY); SET innodb_lock_wait_timeout = 10');
$fpm = new Fpm(1, ['DSN' => $account->dsn()]);
$start = '$pool = new RustPool(getenv("DSN"), 2, ["timeout" => 0]);';
$endings = [
    'exit("bye");' => 'bye',
    'throw new Exception("boom");' => 'Uncaught Exception: boom',
    'eval("class A {} class A {}");' => 'Cannot',
    'ini_set("memory_limit", "8M"); for ($a = [];;) $a[] = str_repeat("x", 999);' => 'Allowed memory size',
    'ini_set("memory_limit", "8M"); $pdo->query("' . numbers(30000) . '")->fetchAll();' => 'Allowed memory size',
    'set_time_limit(1); for (;;);' => 'Maximum execution time',
];
$places = [
    'WORK; $work($GLOBALS["kept"] = $pool->get());',
    'WORK; $pool->transaction($work);',
    'WORK; $pool->parallel([fn ($pdo) => $pdo->exec("DO SLEEP(SECONDS)"), $work, "abs"]);',
    'WORK; (new Fiber(fn () => $pool->with($work)))->start();',
];
foreach ($places as $place) {
    foreach ($endings as $ending => $message) {
        // After a throw, parallel() lets the running tasks finish.
        $seconds = str_contains($ending, 'throw') ? '0.1' : '5';
        $work = '$work = function ($pdo) { $pdo->exec("BEGIN; INSERT INTO t VALUES (1)"); ' . $ending . ' }';
        contains($fpm->run($start . strtr($place, ['WORK' => $work, 'SECONDS' => $seconds])), $message);
        same($admin->exec('INSERT INTO t VALUES (1)'), 1, $ending);
        $admin->exec('DELETE FROM t');
        $next = '$both = [$pool->get(), $pool->get()]; foreach ($both as $pdo) $pdo->exec("COMMIT");
            echo $pdo->query("SELECT COUNT(*) FROM t")->fetchColumn();';
        same($fpm->run($start . $next), '0', "$place $ending");
    }
}
lacks($fpm->log(), 'signal');
lacks($fpm->log(), 'panic');
echo 'ok';
?>
--EXPECT--
ok
