--TEST--
A lock pins exactly while the server holds it, and leaves nothing to reset
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2)');
[$a, $b, $taken] = ["{$account->name}a", "{$account->name}b", "{$account->name}c"];
$admin->exec("DO GET_LOCK('$taken', 0)");
$get = fn (string $name) => ['SELECT GET_LOCK(?, 0) AS locked;', [$name]];
$release = fn (string $name) => ['SELECT RELEASE_LOCK(?);', [$name]];
$prefixed = 'SUBSTRING(CONCAT(DATABASE(), ?), 1, 64)';
// Each statement with its values, and whether a lock is held after it.
$cases = [
    [[$get($a), 1], [['SELECT * FROM t'], 1], [['SET @a = 1'], 1], [$release($a), 0]],
    [[$get($a), 1], [$get($a), 1], [$release($a), 1], [$release($a), 0], [$release($a), 0]],
    [[$get($a), 1], [$get($b), 1], [$release($taken), 1], [$release($a), 1], [$release($a), 1], [$release($b), 0]],
    [[$get($taken), 0]],
    [[$get($a), 1], [['DO RELEASE_LOCK(?)', [$b]], 1], [['DO RELEASE_LOCK(?)', [$a]], 0]],
    [[["DO GET_LOCK('$a', 0), GET_LOCK('$b', 0)"], 1], [["SELECT RELEASE_LOCK('$a'), RELEASE_LOCK('$b')"], 0]],
    [[["SELECT IF(GET_LOCK('$a', 0), UNIX_TIMESTAMP(SYSDATE(6)), NULL) AS acquired"], 1], [$release($a), 0]],
    [[["SELECT GET_LOCK($prefixed, 0), ?", ['a', 'x']], 1], [["SELECT RELEASE_LOCK($prefixed), ?", ['a', 'x']], 0]],
    [[["SELECT GET_LOCK('$a', 0) FROM t"], 1], [$release($a), 1], [['SELECT RELEASE_ALL_LOCKS()'], 0]],
    [[$get($a), 1], [["SELECT RELEASE_LOCK('$a') FROM t WHERE id > 9"], 1], [$release($a), 0]],
    [[['LOCK TABLES t WRITE'], 1], [['COMMIT'], 1], [['LOCK TABLE t READ'], 1], [['UNLOCK TABLES'], 0]],
    [[['LOCK TABLES t WRITE'], 1], [['BEGIN'], 0], [['COMMIT'], 0]],
    [[['LOCK TABLES t WRITE'], 1], [$get($a), 1], [['UNLOCK TABLES'], 1], [$release($a), 0]],
];
$isHeld = fn () => (int) (one($admin, "SELECT NOT (IS_FREE_LOCK('$a') AND IS_FREE_LOCK('$b'))")
    || run($admin, "SHOW OPEN TABLES FROM $account->name WHERE In_use > 0")->fetchAll());
foreach ([[true, true], [true, false], [false, true], [false, false]] as [$emulate, $isBuffered]) {
    $name = $account->name . (int) $emulate . (int) $isBuffered;
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulate, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => $isBuffered];
    $pool = $account->pool(1, ['multiplex' => true, 'name' => $name] + $options);
    $pdo = $pool->get();
    foreach ($cases as $steps) {
        foreach ($steps as [$statement, $holds]) {
            $isAboutTables = preg_match('/^((UN)?LOCK|BEGIN)/', $statement[0]);
            // MySQL cannot prepare those, and that error calls for a reset.
            $isAboutTables ? $pdo->exec($statement[0]) : run($pdo, ...$statement)->fetchAll();
            same($isHeld(), $holds, "the server, after $statement[0]");
            same((int) (listed($name, 'pinned_by') === [['lock']]), $holds, "after $statement[0]");
        }
        same($pool->stats()['in_use'], 0);
    }
    $pool->put($pdo);
    same($pool->stats()['resets'], 0);

    // In doubt it stays pinned, and the return frees the lock.
    $pdo = $pool->get();
    $pdo->exec("DO GET_LOCK(CONCAT('$a', ''), 0)");
    $pdo->exec("DO RELEASE_LOCK('$b')");
    same($pool->stats()['in_use'], 1);
    $pool->put($pdo);
    becomes($isHeld, 0);
}
echo 'ok';
?>
--EXPECT--
ok
