--TEST--
What refers to an earlier statement is right, or a clear error
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)');
foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, ['multiplex' => true, PDO::ATTR_EMULATE_PREPARES => $emulate]);
    [$pdo, $other] = [$pool->get(), $pool->get()];
    $intrude = fn () => [$other->exec('DO 1 / 0'), $other->query('SELECT * FROM t')->fetchAll()];
    $refused = fn (string $sql) => throws(PDOException::class, 'Under multiplex', fn () => one($pdo, $sql));
    // MySQL cannot prepare it.
    $warnings = function () use ($pdo, $emulate) {
        $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
        $statement = $pdo->prepare('SHOW WARNINGS');
        $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, $emulate);
        return $statement->execute() ? $statement->fetchAll() : null;
    };
    $count = $pdo->prepare('SELECT ROW_COUNT()');

    $intrude();
    same([$warnings(), $pdo->exec('UPDATE t SET id = -id WHERE ABS(id) < 3')], [[], 2]);
    same([$count->execute(), $count->fetchAll()[0][0]], [true, 2], 'on its own connection');
    $intrude();
    same(one($pdo, 'SELECT ROW_COUNT() + 0'), -1, 'after a result');
    $lone = [fn () => one($pdo, 'select row_count() AS n;'), fn () => [$count->execute(), $count->fetchColumn()][1]];
    foreach ($lone as $read) {
        foreach ([true, false] as $isBuffered) {
            $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, $isBuffered);
            [$pdo->exec('UPDATE t SET id = -id'), $intrude()];
            $refused('SELECT ROW_COUNT() + 0');
            same($read(), 3, 'on its own, after a move');
            $count->closeCursor();
        }
    }
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, true);
    $intrude();
    $refused('SELECT FOUND_ROWS()');
    $pdo->exec('UPDATE t SET id = -id WHERE ABS(id) < 2');
    same([$count->execute(), $count->fetchAll()[0][0]], [true, 1], 'after a move');

    $intrude();
    $pdo->exec('DELETE FROM t WHERE id = 9');
    $refused('SELECT FOUND_ROWS()');
    same([one($pdo, 'SELECT 1 FROM t LIMIT 2'), one($pdo, 'SELECT FOUND_ROWS()')], [1, 2]);

    [$pdo->exec("DO CAST('x' AS SIGNED)"), $pdo->exec('DO 0'), $intrude()];
    // On MySQL the second statement has cleared them.
    Server::isMySql() ? same($warnings(), []) : throws(PDOException::class, 'the warnings of an earlier', $warnings);
    [$pdo->exec('DELETE FROM t WHERE id = 9'), $intrude()];
    same($warnings(), []);
}
[$intrude(), ($pdo = $pool->get())->exec('DELETE FROM t WHERE id = 9')];
throws(PDOException::class, 'Under multiplex', fn () => one($pdo, 'SELECT FOUND_ROWS()'));
$pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
$both = $pdo->query('SELECT SQL_CALC_FOUND_ROWS id FROM t LIMIT 1; SELECT FOUND_ROWS()');
same([$both->nextRowset(), $both->fetchColumn()], [true, 3]);
unset($both, $pdo);
$pdo = $pool->get();

// The prepare alone creates the variable.
$pdo->prepare('SELECT @a := ?');
same($pool->stats()['in_use'], 1);
$pdo = $pool->get();

if (!Server::isMySql()) {
    // The pool's prepare of a statement that has moved clears an error, which must not pass for none.
    [$moved] = [$pdo->prepare('DELETE FROM t WHERE id = 8'), $intrude()];
    [attempt(fn () => $pdo->exec('DO nope')), $pdo->exec('SET sql_big_selects = 1')];
    throws(PDOException::class, 'asks for the warnings', fn () => $pdo->query('SHOW WARNINGS'));
    $pdo = $pool->get();
    $account->admin()->exec('CREATE SEQUENCE s; CREATE TABLE u (id INT DEFAULT NEXTVAL(s))');
    $pdo->exec('INSERT INTO u () VALUES ()');
    same(one($pdo, 'SELECT LASTVAL(s)'), 1);
    $pdo = $pool->get();
    [$pdo->exec('INSERT INTO u () VALUES ()'), $other->exec('INSERT INTO u () VALUES ()')];
    $pdo->exec('UPDATE t SET id = -id');
    throws(PDOException::class, "a sequence's value", fn () => one($pdo, 'SELECT LASTVAL(s)'));
    throws(PDOException::class, 'the GTID', fn () => one($pdo, 'SELECT @@last_gtid'));
}
echo 'ok';
?>
--EXPECT--
ok
