--TEST--
A child never uses or closes the parent's connections, and opens its own
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$pool = $account->pool(3);
$pool->warm(2);
$pdo = $pool->get();
$pdo->beginTransaction();
$statement = $pdo->prepare('SELECT 1');
[$id, $before] = [id($pdo), $account->connections()];
foreach (range(1, getenv('RUSTPOOL_VALGRIND') ? 2 : 20) as $round) {
    if (($child = pcntl_fork()) === 0) {
        throws(PDOException::class, 'belongs to the parent process', fn () => id($pdo));
        throws(PDOException::class, 'belongs to the parent process', $statement->execute(...));
        $round % 2 && $pool->put($pdo);
        same(array_intersect($pool->parallel([id(...), id(...), id(...)]), $before), []);
        $pool->drain();
        exit(7);
    }
    $pool->with(fn (PDO $other) => $other->exec('SET @keeps_the_housekeeper_busy = 1'));
    pcntl_waitpid($child, $status);
    same(pcntl_wexitstatus($status), 7);
    same([id($pdo), $pdo->inTransaction()], [$id, true]);
}

$account->admin()->exec('CREATE TABLE t (n INT)');
$forks = function () use ($pool) {
    $child = pcntl_fork() ?: exit(one($pool->get(), 'SELECT 7'));
    return [pcntl_waitpid($child, $status), pcntl_wexitstatus($status)][1];
};
$pool->warm(3);
same($pool->parallel([$forks, fn (PDO $other) => $other->exec('INSERT INTO t VALUES (1)')]), [7, 1]);
same(one($account->admin(), 'SELECT COUNT(*) FROM t'), 1, 'a child runs no other task');
same(array_diff($before, $account->connections()), []);
stats_become($pool, ['broken' => 0]);
echo 'ok';
?>
--EXPECT--
ok
