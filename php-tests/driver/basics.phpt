--TEST--
Parameters, values, rowsets and errors, on any PHP
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, b LONGBLOB, d DOUBLE, at DATETIME(3))');
$account->admin()->exec('CREATE PROCEDURE p() BEGIN SELECT 1 a; SELECT 2 b, 3 c; END');
$bytes = implode(array_map('chr', range(0, 255)));
foreach ([true, false] as $emulate) {
    $pdo = $account->pool(1, [
        PDO::ATTR_EMULATE_PREPARES => $emulate,
        PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_ASSOC,
    ])->get();
    $values = ['b' => str_repeat($bytes, 300), 'd' => 0.5, 'at' => '2024-01-02 03:04:05.120'];
    same(run($pdo, 'INSERT INTO t (b, d, at) VALUES (:b, :d, :at)', $values)->rowCount(), 1);
    $id = (int) $pdo->lastInsertId();
    $rows = run($pdo, 'SELECT * FROM t WHERE id = ?', [$id]);
    same([$rows->fetch(), $rows->getColumnMeta(2)['native_type']], [['id' => $id] + $values, 'DOUBLE']);
    same(run($pdo, "SELECT ? a, '\\'?' b, \"?\" c /* ? */ -- ?\n", ['x'])->fetch(), [
        'a' => 'x',
        'b' => "'?",
        'c' => '?',
    ]);
    if (PHP_VERSION_ID >= 80400) {
        same(
            run($pdo, "SELECT :v `a?:b` # :c\n", ['v' => 'x'])->fetch(),
            ['a?:b' => 'x'],
        );
    }

    ob_start();
    debug_zval_dump(one($pdo, "SELECT 'x'"), one($pdo, "SELECT ''"));
    same(ob_get_clean(), "string(1) \"x\" interned\nstring(0) \"\" interned\n");

    $call = $pdo->query('CALL p()');
    same([$call->fetchAll(), $call->nextRowset(), $call->fetchAll()], [[['a' => 1]], true, [['b' => 2, 'c' => 3]]]);
    same([$call->closeCursor(), $call->execute(), $call->fetch(), $call->closeCursor()], [
        true,
        true,
        ['a' => 1],
        true,
    ]);

    $duplicate = throws(PDOException::class, '23000', fn () => run($pdo, 'INSERT INTO t (id) VALUES (?)', [$id]));
    same([$duplicate->getCode(), $duplicate->errorInfo[1]], ['23000', 1062]);
    $pdo->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_SILENT);
    same([$pdo->query('SELECT nope'), $pdo->errorInfo()[1], $pdo->exec('DO 1'), $pdo->errorCode()], [
        false,
        1054,
        0,
        '00000',
    ]);
    unset($pdo, $rows, $call);
}
echo 'ok';
?>
--EXPECT--
ok
