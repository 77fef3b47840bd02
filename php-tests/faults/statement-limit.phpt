--TEST--
Idle workers leave max_prepared_stmt_count to other clients
--FILE--
<?php
use RustPool\Testing\{Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--max-prepared-stmt-count=100');
$account = $server->account();
$native = [PDO::ATTR_EMULATE_PREPARES => false];
$request = '$pool->with(fn ($pdo) => array_map(fn ($n) => one($pdo, "SELECT $n"), range(1, 35)))';
foreach ([[], ['reset' => 'auto']] as $options) {
    $workers = array_map(fn () => new Worker($account, 1, $options + $native), range(1, 8));
    foreach ([...$workers, ...$workers] as $worker) {
        same($worker->run($request), range(1, 35));
    }
    $other = $account->pool(1, $native)->dedicated();
    $prepare = fn () => count(array_map(fn ($n) => $other->prepare("SELECT -$n"), range(1, 35)));
    // A return is written, and not waited for.
    eventually(fn () => attempt($prepare) === 35);
    same(count($account->connections($account::NOT_CLOSING)), 9, 'the workers still have their connections');
    unset($workers, $worker, $other, $prepare);
    becomes($account->connections(...), []);
}
echo 'ok';
?>
--EXPECT--
ok
