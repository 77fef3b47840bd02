--TEST--
After a replica's read, statements see the counts and warnings that they would see without replicas
--FILE--
<?php
use RustPool\Testing\{Relay, Replication};

require __DIR__ . '/../support/bootstrap.php';

$set = new Replication();
$account = $set->account();
$account->admin()->exec('CREATE TABLE many (n INT); CREATE TABLE t (n INT); INSERT INTO many ' . numbers(300));
$account->admin()->exec('CREATE PROCEDURE counts() SELECT ROW_COUNT(), FOUND_ROWS()');
$account->admin()->exec('CREATE FUNCTION found() RETURNS INT NO SQL RETURN FOUND_ROWS()');
$set->catchUp();
$read = fn (PDO $pdo) => fn () => $pdo->query('SELECT port FROM here, many')->fetch(PDO::FETCH_NUM);

$found = 'SELECT FOUND_ROWS()';
$write = 'INSERT INTO t VALUES (1), (2)';
$warning = "INSERT IGNORE INTO t VALUES ('x')";
$sequels = [
    ['CALL counts()'], ['SELECT found()'], ['SELECT * FROM nothing', $found], ['SHOW TABLES', $found], ['DO 1', $found],
    [$write, 'CALL counts()'], [$write, 'SELECT ROW_COUNT(), FOUND_ROWS()'], ['INSERT INTO t SELECT 1', $found],
    [$warning, 'DO 1', $found], [$warning, 'SELECT FOUND_ROWS(), @@warning_count'], [$warning, $found, 'SHOW WARNINGS'],
    ['SET NAMES latin1', 'CALL counts()'], ['SELECT @@time_zone', $found], ['SET @a = FOUND_ROWS()', 'SELECT @a'],
    ['BEGIN', $found, 'COMMIT'], ['SET max_join_size = 500', 'DO 1', $found], ['SELECT n FROM many LIMIT 7', $found],
];
foreach ([true, false] as $emulates) {
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulates, PDO::ATTR_ERRMODE => PDO::ERRMODE_SILENT];
    $pools = [$account->pool(1, $options), $account->pool(1, $options + $set->options())];
    // The second time, prepares are answered from memory.
    foreach ([...$sequels, ...$sequels] as $statements) {
        $outcomes = [];
        foreach ($pools as $hasReplica => $pool) {
            $pdo = $pool->get();
            $hasReplica ? $set->served($read($pdo)) : $read($pdo)();
            $run = fn (string $sql) => ($pdo->query($sql) ?: null)?->fetchAll(PDO::FETCH_NUM) ?? $pdo->errorInfo();
            $outcomes[] = array_map($run, $statements);
            $pool->put($pdo);
        }
        same($outcomes[1], $outcomes[0], json_encode([$emulates, $statements]));
    }
}

// The pool's question has replaced the count, and no read has succeeded since.
$pdo = $account->pool(1, $set->options())->get();
$set->served($read($pdo));
one($pdo, 'SELECT @@port FROM many');
throws(PDOException::class, '1146', fn () => $pdo->query('SELECT * FROM missing'));
throws(PDOException::class, 'FOUND_ROWS()', fn () => $pdo->query($found));

$link = new Relay($set->primary->port);
$pdo = (new RustPool($account->dsn($link->port), 1, $set->options()))->get();
$set->served($read($pdo));
$link->roundTrips();
$pdo->exec($write);
same($link->roundTrips(), 1, 'a write after the read');
echo 'ok';
?>
--EXPECT--
ok
