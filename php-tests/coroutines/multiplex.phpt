--TEST--
Many coroutines keep a PDO each on two connections
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id SERIAL, n INT)');
$pool = $account->pool(2, ['multiplex' => true, 'timeout' => 60, PDO::ATTR_EMULATE_PREPARES => false]);
$arrived = 0;
$task = function (int $n) use ($pool, &$arrived) {
    $pdo = $pool->get();
    $pdo->exec('SET div_precision_increment = ' . $n % 3);
    $insert = $pdo->prepare('INSERT INTO t (n) VALUES (?)');
    $arrived++;
    Runtime::until(function () use (&$arrived) {
        return $arrived === 40;
    });
    foreach (range(1, 5) as $round) {
        $n % 4 || $pdo->beginTransaction();
        $insert->execute([$n * 10 + $round]);
        Runtime::pause();
        $seen = $pdo->query('SELECT n, @@div_precision_increment FROM t WHERE id = LAST_INSERT_ID()');
        same($seen->fetchAll(PDO::FETCH_NUM), [[$n * 10 + $round, $n % 3]]);
        $n % 4 || $pdo->rollBack();
    }
};
Runtime::run(...array_map(fn ($n) => fn () => $task($n), range(1, 40)));
same(one($account->admin(), 'SELECT COUNT(*) FROM t'), 150);
stats_become($pool, ['in_use' => 0, 'created' => 2]);

[$holders, $pdo] = [[$pool->get(), $pool->get()], $pool->get()];
$pdo->exec('DO LAST_INSERT_ID(9)');
array_map(fn ($holder) => $holder->beginTransaction(), $holders);
Runtime::run(function () use ($pdo, &$cancel) {
    $cancel = Runtime::canceller();
    throws(Exception::class, 'cancelled', fn () => id($pdo));
}, function () use ($pool, &$cancel) {
    Runtime::until(fn () => $pool->stats()['waiting'] === 1);
    $cancel();
});
$holders[0]->commit();
same(one($pdo, 'SELECT LAST_INSERT_ID()'), 9);
echo 'ok';
?>
--EXPECT--
ok
