--TEST--
transaction() commits, rolls back on a throw, and retries lock conflicts only
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)');
$init = ['SET innodb_lock_wait_timeout = 1'];
$pool = $account->pool(2, ['init' => $init, PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION]);
$total = fn () => (int) one($admin, 'SELECT SUM(n) FROM t');
$add = fn (PDO $pdo, int $id) => $pdo->exec("UPDATE t SET n = n + 1 WHERE id = $id");

same($pool->transaction(fn ($pdo) => [$pdo->inTransaction(), $add($pdo, 1)]), [true, 1]);
same($total(), 1);

$calls = 0;
throws(PDOException::class, '1062', function () use ($pool, $add, &$calls) {
    $pool->transaction(function ($pdo) use ($add, &$calls) {
        $calls += $add($pdo, 1);
        $pdo->exec('INSERT INTO t VALUES (1, 0)');
    }, 3);
});
same([$calls, one($admin, 'SELECT n FROM t WHERE id = 1 FOR UPDATE NOWAIT')], [1, 1], 'no retry, no lock');

$admin->exec('BEGIN; UPDATE t SET n = n WHERE id = 2');
$calls = 0;
$pool->transaction(function ($pdo) use ($admin, $add, &$calls) {
    ++$calls === 2 && $admin->exec('ROLLBACK');
    $add($pdo, 1);
    $failure = attempt(fn () => $add($pdo, 2));
    $failure instanceof Throwable && throw new RuntimeException('wrapped', 0, $failure);
}, 2);
same([$calls, $total()], [2, 3], 'lock wait timeout');

// Each takes one row, meets the other, then wants the other's row. The victim swallows its error.
$calls = 0;
$cross = function (int $first) use ($pool, $add, &$calls) {
    $pool->transaction(function ($pdo) use ($add, $first, &$calls) {
        $add($pdo, $first);
        for ($calls++; $calls < 2;) {
            $pdo->exec('DO 0');
        }
        attempt(fn () => $add($pdo, 3 - $first));
        attempt(fn () => $add($pdo, $first));
    }, 2);
};
$account->pool(2)->parallel([fn () => $cross(1), fn () => $cross(2)]);
same([$calls, $total()], [3, 9], 'deadlock');

$putEarly = function ($pdo) use ($pool, $add) {
    $add($pdo, 1);
    $pool->put($pdo);
};
throws(PDOException::class, 'returned to the pool', fn () => $pool->transaction($putEarly));
same($total(), 9);

// This deadlock comes in a part of a reply that nobody reads.
$rival = null;
$unread = function (PDO $pdo) use ($account, $add, &$rival) {
    $add($pdo, 1);
    $rival = deadlock_rival($account, 't');
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
    $pdo->query('SELECT 1; SELECT * FROM t FOR UPDATE')->fetch();
};
throws(PDOException::class, '1213', fn () => $account->pool(1)->transaction($unread));
same([$rival->wait(), $total()], [0, 9]);
echo 'ok';
?>
--EXPECT--
ok
