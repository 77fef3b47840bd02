--TEST--
Each kind of state pins the connection for as long as the PDO needs it, and no longer
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3);
    CREATE TABLE noisy (n INT); CREATE PROCEDURE p() DO 0');
$account->admin()->exec('CREATE TRIGGER noise BEFORE INSERT ON noisy FOR EACH ROW SET @a = NEW.n');
$exec = fn (string $sql) => fn (PDO $pdo) => $pdo->exec($sql);
$read = fn (string $sql, mixed $expected) => fn (PDO $pdo) => same(one($pdo, $sql), $expected, $sql);
$streaming = function (PDO $pdo) {
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
    return $pdo->query('SELECT id FROM t');
};
$withoutAutocommit = fn (PDO $pdo) => [$pdo->exec('SET autocommit = 0'), one($pdo, 'SELECT 1 FROM t')];
$counting = fn (PDO $pdo) => one($pdo, 'SELECT SQL_CALC_FOUND_ROWS * FROM t LIMIT 1');
$readOnlyOnce = function (PDO $pdo) {
    $pdo->beginTransaction();
    throws(PDOException::class, '1792', fn () => $pdo->exec('DELETE FROM t'));
};
// What pins, what the message calls it, what the PDO does next, and whether the pin outlasts that.
$cases = [
    [fn ($pdo) => $pdo->beginTransaction(), 'a transaction', fn ($pdo) => $pdo->commit(), false],
    [$exec('BEGIN'), 'a transaction', $exec('ROLLBACK'), false],
    [$exec('XA START "x"'), 'a statement of unknown effect', $exec('XA END "x"'), true],
    [$withoutAutocommit, 'a transaction', $exec('COMMIT'), false],
    [$streaming, 'an unbuffered result', fn ($pdo, $rows) => same(count($rows->fetchAll()), 3), false],
    [$exec('DO GET_LOCK(USER(), 9)'), 'a lock', $read('SELECT IS_USED_LOCK(USER()) = CONNECTION_ID()', 1), true],
    [$exec('LOCK TABLES t READ'), 'a lock', $exec('UNLOCK TABLES'), false],
    [$exec('SET TRANSACTION READ ONLY'), 'a transaction', $readOnlyOnce, false],
    [$exec('SET TRANSACTION ISOLATION LEVEL READ COMMITTED'), 'a transaction', $exec('BEGIN'), false],
    [$exec('DO @a := 5'), 'a variable', $read('SELECT @a', 5), true],
    [$exec('INSERT INTO noisy VALUES (6)'), 'a statement of unknown effect', $read('SELECT @a', 6), true],
    [$exec('CREATE TEMPORARY TABLE u (a INT)'), 'a temporary table', $read('SELECT COUNT(*) FROM u', 0), true],
    [$exec('CALL p()'), 'a statement of unknown effect', $exec('DO 0'), true],
    [$exec('SET timestamp = 99'), 'a statement of unknown effect', $read('SELECT UNIX_TIMESTAMP()', 99), true],
    [fn ($pdo) => attempt(fn () => $pdo->exec('DO nope')), 'an error', $read('SELECT @@error_count', 1), false],
    [$exec('INSERT IGNORE INTO t VALUES (1)'), 'a warning', $read('SELECT @@warning_count', 1), false],
    [$counting, 'SQL_CALC_FOUND_ROWS', $read('SELECT FOUND_ROWS()', 3), false],
];
foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, ['multiplex' => true, 'timeout' => 0, PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $other = $pool->get();
    $isClean = fn () => same(one($other, 'SELECT @@autocommit AND IS_FREE_LOCK(USER())'), 1);
    foreach ($cases as $number => [$pin, $name, $next, $lasts]) {
        $kept = $pin($pdo = $pool->get());
        throws(RustPool\TimeoutException::class, "pinned by $name", $isClean);
        $next($pdo, $kept);
        // A look at a warning may repeat it.
        $lasts || one($pdo, 'SELECT COUNT(*) FROM t') && $pdo->inTransaction() && $pdo->commit();
        same($pool->stats()['in_use'], (int) $lasts, "case $number");
        $lasts && $pool->put($pdo);
        $isClean();
        unset($kept);
    }
}

$pool = $account->pool(1, ['multiplex' => true, 'init' => 'CREATE TEMPORARY TABLE own (n INT)']);
[$pdo, $other] = [$pool->get(), $pool->get(0.01)];
$pdo->exec('INSERT INTO own VALUES (1)');
$message = 'within 0.01 s (1 of 1 in use, 1 waiting; pinned by a temporary table';
throws(RustPool\TimeoutException::class, $message, fn () => present_id($other));

$pool = $account->pool(1, ['multiplex' => true]);
one($pdo = $pool->get(), 'SELECT 1 FROM t');
array_map(fn ($isOn) => $pdo->setAttribute(PDO::ATTR_AUTOCOMMIT, $isOn), [false, true]);
same($pool->stats()['in_use'], 0);

foreach (['auto' => 'CREATE TABLE a (n INT)', 'always' => 'DO 0'] as $reset => $sql) {
    $pool = $account->pool(1, ['multiplex' => true, 'timeout' => 0, 'reset' => $reset, 'keepalive' => 50]);
    [$pdo, $other] = [$pool->get(), $pool->get()];
    [$id] = [present_id($pdo), $pdo->exec($sql)];
    $resets = $pool->stats()['resets'];
    $pdo->exec($reset === 'auto' ? 'ALTER TABLE a ADD m INT' : $sql);
    stats_become($pool, ['in_use' => 0, 'resets' => $resets]);
    same(present_id($other), $id);
    stats_become($pool, ['resets' => $resets + 1, 'created' => 1]);
}
echo 'ok';
?>
--EXPECT--
ok
