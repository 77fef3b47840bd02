--TEST--
A statement runs once, though a routine uses up a statement id or signals that one is unknown
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
array_map($admin->exec(...), [
    'CREATE TABLE t (a INT) ENGINE MyISAM',
    "CREATE FUNCTION misleads(v INT) RETURNS INT
        BEGIN INSERT INTO t VALUES (v); SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1243; RETURN 1; END",
    'CREATE VIEW misleading AS SELECT misleads(1) v',
    'CREATE PROCEDURE misleader(v INT) SET @a = misleads(v)',
    "CREATE PROCEDURE prepares() PREPARE own FROM 'INSERT INTO t VALUES (99)'",
]);
$takeRows = fn () => [$admin->query('SELECT a FROM t')->fetchAll(PDO::FETCH_COLUMN), $admin->exec('DELETE FROM t')][0];
$preludes = [
    'nothing' => fn (PDO $pdo) => null,
    "SQL's own PREPARE" => fn (PDO $pdo) => $pdo->exec('CALL prepares()'),
    'a failed prepare' => fn (PDO $pdo) => throws(PDOException::class, '1054', fn () => run($pdo, 'SELECT nope')),
];
foreach ([[], ['reset' => 'auto']] as $options) {
    $pool = $account->pool(1, $options + [PDO::ATTR_EMULATE_PREPARES => false]);
    foreach ($preludes as $name => $prelude) {
        // From the second borrower on, the descriptions are remembered.
        foreach ([1, 2, 3] as $borrower) {
            $pdo = $pool->get();
            foreach (['SELECT v + ? FROM misleading', 'CALL misleader(?)'] as $sql) {
                $prelude($pdo);
                throws(PDOException::class, '1243', fn () => run($pdo, $sql, [1]));
                same($takeRows(), [1], "$sql after $name");
            }
            $prelude($pdo);
            same(run($pdo, 'INSERT INTO t VALUES (?)', [2])->rowCount(), 1);
            same($takeRows(), [2], "after $name");
            $prelude($pdo);
            throws(PDOException::class, '1243', fn () => $pdo->pipeline(['SELECT 1', 'SELECT v FROM misleading']));
            same($takeRows(), [1], "a pipeline after $name");
            $pool->put($pdo);
        }
    }
}

// An id that is missed would replace the error that the borrower is about to read.
$warnings = function (PDO $pdo) {
    $held = run($pdo, 'SELECT 1');
    attempt(fn () => run($pdo, 'SELECT nope'));
    run($pdo, 'SELECT 1');
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    return run($pdo, 'SHOW WARNINGS')->fetchAll(PDO::FETCH_COLUMN, 1);
};
$pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => false]);
same([$pool->with($warnings), $pool->with($warnings)], array_fill(0, 2, Server::isMySql() ? [] : [1054]));
echo 'ok';
?>
--EXPECT--
ok
