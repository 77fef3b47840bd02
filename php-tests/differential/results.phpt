--TEST--
Counts, ids, rowsets, buffering and transactions behave as with pdo_mysql
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE PROCEDURE p() BEGIN SELECT 1; SELECT 2, 3; END');
$account->admin()->exec('CREATE PROCEDURE o(INOUT n INT) SET n = n + 1');
$schema = 'DROP TABLE IF EXISTS a, ddl; CREATE TABLE a (id BIGINT UNSIGNED PRIMARY KEY AUTO_INCREMENT, n INT UNIQUE);
    INSERT INTO a VALUES (1, 1), (2, 2), (3, 3)';
$unbuffered = [PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false];
$try = Differential::outcome(...);
$rowsets = function (PDOStatement $statement, int $most = 9) {
    do {
        $seen[] = [$statement->columnCount(), $statement->rowCount(), $statement->fetchAll(PDO::FETCH_NUM)];
    } while (count($seen) < $most && $statement->nextRowset());
    return $seen;
};
$idAfter = fn (callable $then) => function (PDO $pdo) use ($then, $try) {
    $pdo->beginTransaction();
    run($pdo, 'INSERT INTO a (n) VALUES (4), (5)');
    $try(fn () => $then($pdo));
    return $pdo->lastInsertId();
};
$upsert = 'INSERT INTO a VALUES (9, ?) ON DUPLICATE KEY UPDATE n = VALUES(n)';
$begun = fn (callable $then) => fn (PDO $pdo) => [
    $pdo->beginTransaction(),
    $try(fn () => (bool) $then($pdo)),
    $pdo->inTransaction(),
    $try($pdo->commit(...)),
];

(new Differential($account, $schema))->compare([
    'SELECT rowCount' => fn (PDO $pdo) => $pdo->query('SELECT * FROM a')->rowCount(),
    'UPDATE of nothing' => fn (PDO $pdo) => [
        $pdo->exec('UPDATE a SET n = n'),
        run($pdo, 'UPDATE a SET n = n')->rowCount(),
    ],
    'FOUND_ROWS' => fn ($pdo, $open) => $open([PDO::MYSQL_ATTR_FOUND_ROWS => true])->exec('UPDATE a SET n = n'),
    'upsert' => fn (PDO $pdo) => array_map(fn ($n) => run($pdo, $upsert, [$n])->rowCount(), [7, 8, 8]),
    'fresh id' => fn (PDO $pdo) => [$pdo->lastInsertId(), $pdo->errorCode(), $pdo->errorInfo()],
    'id' => $idAfter(fn () => null),
    'id after SELECT' => $idAfter(fn (PDO $pdo) => $pdo->query('SELECT 1')),
    'id after prepare' => $idAfter(fn (PDO $pdo) => $pdo->prepare('SELECT 1')),
    'id after commit' => $idAfter(fn (PDO $pdo) => $pdo->commit()),
    'id after inTransaction' => $idAfter(fn (PDO $pdo) => $pdo->inTransaction()),
    'id after a failure' => $idAfter(fn (PDO $pdo) => run($pdo, 'INSERT INTO a (n) VALUES (1)')),
    'huge id' => $idAfter(fn (PDO $pdo) => run($pdo, 'INSERT INTO a VALUES (18446744073709551614, 9)')),
    'RETURNING' => fn (PDO $pdo) => [
        $rowsets(run($pdo, 'INSERT INTO a (n) VALUES (4) RETURNING id')),
        $pdo->lastInsertId(),
    ],
    'two selects' => fn (PDO $pdo) => $rowsets($pdo->query('SELECT 1; SELECT 2')),
    'mixed statements' => fn (PDO $pdo) => $rowsets($pdo->query('DO 1; SELECT 1; DELETE FROM a; SELECT * FROM a;')),
    'two updates' => fn (PDO $pdo) => $pdo->exec('UPDATE a SET n = -n; UPDATE a SET n = 0 WHERE id = 1'),
    'exec, second fails' => fn (PDO $pdo) => $pdo->exec('DO 1; SELECT * FROM nope'),
    'second fails unseen' => fn (PDO $pdo) => [one($pdo, 'SELECT 1; SELECT * FROM nope'), one($pdo, 'SELECT 2')],
    'second fails' => fn (PDO $pdo) => $rowsets($pdo->query('SELECT 1; SELECT * FROM nope')),
    'second fails at closeCursor' => fn (PDO $pdo) => $pdo->query('SELECT 1; SELECT * FROM nope')->closeCursor(),
    'MULTI_STATEMENTS off' => function (PDO $pdo, callable $open) use ($try) {
        $single = $open([PDO::MYSQL_ATTR_MULTI_STATEMENTS => false]);
        $refused = [
            $try(fn () => $single->exec('DO 1; DELETE FROM a')),
            $try(fn () => one($single, 'DO 1; DELETE FROM a')),
        ];
        return [$refused, one($single, "SELECT ';', 1;"), one($pdo, 'SELECT COUNT(*) FROM a')];
    },
    'CALL' => fn (PDO $pdo) => $rowsets($pdo->query('CALL p()'), 2),
    'CALL to its end' => fn (PDO $pdo) => array_column($rowsets($pdo->query('CALL p()')), 2),
    'INOUT' => fn (PDO $pdo) => [
        $pdo->exec('SET @n = 1'),
        run($pdo, 'CALL o(@n)')->closeCursor(),
        one($pdo, 'SELECT @n'),
    ],
    'rowsets pending' => function (PDO $pdo) use ($try) {
        $call = $pdo->query('CALL p()');
        return [$try(fn () => one($pdo, 'SELECT 1')), $call->closeCursor(), one($pdo, 'SELECT 1'), $call->fetch()];
    },
    'nested, buffered' => function (PDO $pdo) {
        $outer = $pdo->query('SELECT id FROM a');
        return [$outer->fetchColumn(), one($pdo, 'SELECT 9'), $outer->fetchColumn()];
    },
    'nested, unbuffered' => function (PDO $pdo, callable $open) use ($unbuffered, $try) {
        $outer = ($pdo = $open($unbuffered))->query('SELECT id FROM a');
        $nested = fn () => $try(fn () => one($pdo, 'SELECT 9'));
        return [$outer->rowCount(), $outer->fetchColumn(), $nested(), $outer->fetchAll(), $nested()];
    },
    'unbuffered, left' => function (PDO $pdo, callable $open) use ($unbuffered) {
        $rows = ($pdo = $open($unbuffered))->query('SELECT id FROM a');
        return [
            $rows->fetch(),
            $rows->execute(),
            $rows->fetch(),
            $rows->closeCursor(),
            one($pdo, 'SELECT id FROM a'),
            one($pdo, 'SELECT 9'),
        ];
    },
    'unbuffered rowsets' => fn ($pdo, $open) => $rowsets($open($unbuffered)->query('CALL p()'), 2),
    'unbuffered, late error' => function (PDO $pdo, callable $open) use ($unbuffered, $try) {
        $rows = $open($unbuffered)->query('SELECT (SELECT id FROM a b WHERE b.id <= a.id) FROM a ORDER BY id');
        return [$try($rows->fetchColumn(...)), $try($rows->fetchColumn(...))];
    },
    'fetch with no rows' => fn (PDO $pdo) => [$pdo->query('DO 1')->fetch(), run($pdo, 'DELETE FROM a')->fetchAll()],
    'fetch before execute' => fn (PDO $pdo) => [
        $pdo->prepare('SELECT 1')->fetch(),
        $pdo->prepare('SELECT 1')->getColumnMeta(0),
    ],
    'empty result' => function (PDO $pdo) {
        $rows = $pdo->query('SELECT id x, n FROM a WHERE FALSE');
        return [
            $rows->columnCount(),
            $rows->getColumnMeta(0),
            $rows->getColumnMeta(1),
            $rows->fetch(),
            $rows->nextRowset(),
        ];
    },
    'after ALTER' => function (PDO $pdo) {
        $rows = run($pdo, 'SELECT * FROM a LIMIT 1');
        return [$rows->fetchAll(), $pdo->exec('ALTER TABLE a ADD b INT'), $rows->execute(), $rows->fetchAll()];
    },
    'table names' => fn ($pdo, $open) => $open([PDO::ATTR_FETCH_TABLE_NAMES => true])->query(
        'SELECT id, 1 FROM a',
    )->fetch(),
    'expressions' => fn (PDO $pdo) => $pdo->query('SELECT COUNT(*), SUM(n), AVG(n), 1.5, 1e0, NULL FROM a')->fetch(),
    'fetch modes' => fn (PDO $pdo) => [
        array_map(fn ($mode) => $pdo->query('SELECT * FROM a')->fetchAll($mode), [PDO::FETCH_OBJ, PDO::FETCH_KEY_PAIR]),
        $pdo->query('SELECT * FROM a')->fetch(PDO::FETCH_LAZY)->n,
    ],
    'DDL in a transaction' => $begun(fn (PDO $pdo) => $pdo->exec('CREATE TABLE ddl (n INT)')),
    'SELECT in a transaction' => $begun(fn (PDO $pdo) => $pdo->query('SELECT * FROM a')),
    '1062 in a transaction' => $begun(fn (PDO $pdo) => $pdo->exec('INSERT INTO a VALUES (1, 1)')),
    'nested begin' => $begun(fn (PDO $pdo) => $pdo->beginTransaction()),
    'SQL ROLLBACK' => $begun(fn (PDO $pdo) => run($pdo, 'ROLLBACK')),
    'SQL BEGIN' => fn (PDO $pdo) => [$pdo->exec('BEGIN'), $pdo->inTransaction(), $pdo->commit(), $pdo->inTransaction()],
    'no autocommit' => function (PDO $pdo, callable $open) {
        $pdo = $open([PDO::ATTR_AUTOCOMMIT => false]);
        return [
            $pdo->inTransaction(),
            one($pdo, 'SELECT n FROM a'),
            $pdo->inTransaction(),
            $pdo->commit(),
            $pdo->inTransaction(),
        ];
    },
    'deadlock' => function (PDO $pdo) use ($account, $try) {
        $pdo->beginTransaction();
        run($pdo, 'SELECT * FROM a WHERE id = 1 FOR UPDATE');
        $rival = deadlock_rival($account, 'a');
        $seen = [$try(fn () => run($pdo, 'DELETE FROM a WHERE id = 2')), $pdo->inTransaction(), $pdo->rollBack()];
        return [$seen, $rival->wait()];
    },
], [
    'native two selects' => '1064', 'native mixed statements' => '1064', 'native second fails unseen' => '1064',
    'exec, second fails' => '1146', 'second fails' => '1146', 'second fails at closeCursor' => '1146',
    'native second fails' => '1064', 'native second fails at closeCursor' => '1064',
    'RETURNING' => Server::isMySql() ? '1064' : null,
]);
echo 'ok';
?>
--EXPECT--
ok
