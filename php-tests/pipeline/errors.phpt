--TEST--
A pipeline raises its first error, or the one that ended the transaction or the connection
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$rows = 'CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)';
$serializable = 'SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE';
$account = account();
$account->admin()->exec($rows);
$undoing = Server::launch('--innodb-rollback-on-timeout')->account();
$undoing->admin()->exec($rows);
[$wrong, $second] = ['SELECT nope FROM t', 'SELECT n FROM t WHERE id = 2'];

foreach ([true, false] as $emulate) {
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulate, 'init' => [$serializable, 'SET innodb_lock_wait_timeout = 1']];
    $pool = $account->pool(1, $options);
    $pdo = $pool->get();
    foreach ([PDO::ERRMODE_SILENT, PDO::ERRMODE_WARNING, PDO::ERRMODE_EXCEPTION] as $mode) {
        $pdo->setAttribute(PDO::ATTR_ERRMODE, $mode);
        $run = fn () => $pdo->pipeline(['SELECT 1', 'SELECT (SELECT id FROM t)', $wrong, "SELECT 'left over'"]);
        $error = throws(PDOException::class, 'Subquery returns more than 1 row', $run);
        same([$error->getCode(), $error->errorInfo[1], $pdo->errorInfo()[1]], ['21000', 1242, 1242]);
        throws(PDOException::class, 'HY093', fn () => @$pdo->pipeline([['SELECT ?, ?', [1]]]));
        same(one($pdo, "SELECT 'next'"), 'next');
    }

    // It sees its own transaction, and an ordinary error leaves that open.
    $pdo->beginTransaction();
    $pdo->exec('UPDATE t SET n = 5 WHERE id = 1');
    throws(PDOException::class, '1054', fn () => $pdo->pipeline([$wrong, 'SELECT 1']));
    same([$pdo->pipeline(['SELECT n FROM t WHERE id = 1'])[0]->fetchColumn(), $pdo->inTransaction()], [5, true]);

    $rival = deadlock_rival($account, 't');
    throws(PDOException::class, '1213', fn () => $pdo->pipeline([$wrong, $second, 'SELECT 1']));
    same([$pdo->rollBack(), $rival->wait(), one($pdo, 'SELECT SUM(n) = 0 FROM t')], [true, 0, 1]);

    // A failed statement has ended the transaction, which only the first read's reply shows.
    $pdo->beginTransaction();
    throws(PDOException::class, '1146', fn () => $pdo->exec('LOCK TABLES nope READ'));
    throws(PDOException::class, '1054', fn () => $pdo->pipeline(['SELECT 1', $wrong]));
    same($pdo->inTransaction(), false);
    $pool->put($pdo);

    // After a deadlock that the work swallows, nothing of it is committed.
    $calls = 0;
    $pool->transaction(function (PDO $pdo) use ($account, $wrong, $second, &$calls, &$rival) {
        if (++$calls === 1) {
            $pdo->exec('UPDATE t SET n = 5 WHERE id = 1');
            $rival = deadlock_rival($account, 't');
            throws(PDOException::class, '1213', fn () => $pdo->pipeline([$wrong, $second, 'SELECT 1']));
            throws(PDOException::class, '1213', fn () => $pdo->pipeline(['SELECT 1']));
            $pdo->exec('UPDATE t SET n = 7');
        }
    }, 2);
    same([$calls, $rival->wait(), one($account->admin(), 'SELECT SUM(n) = 0 FROM t')], [2, 0, 1]);

    // Whether a lock's timeout ends the transaction is the server's choice.
    foreach ([1054 => $account, 1205 => $undoing] as $raised => $where) {
        $where->admin()->exec('BEGIN; UPDATE t SET n = 9 WHERE id = 2');
        $pdo = $where->pool(1, $options)->get();
        $pdo->beginTransaction();
        $after = $emulate ? [] : ['SELECT 1'];
        throws(PDOException::class, "$raised", fn () => $pdo->pipeline([$wrong, $second, ...$after]));
        same($pdo->rollBack(), true);
        $where->admin()->exec('ROLLBACK');
        unset($pdo);
    }

    $kill = function () use ($account, $options) {
        $watcher = $account->pool(2, $options + ['name' => 'watcher'])->get();
        $sql = "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND db = DATABASE()";
        eventually(function () use ($watcher, $sql, &$id) {
            return $id = one($watcher, $sql);
        });
        $watcher->exec("KILL $id");
    };
    $killed = function (PDO $pdo) use ($wrong) {
        throws(PDOException::class, '2006', fn () => $pdo->pipeline([$wrong, 'SELECT SLEEP(60)', 'SELECT 1']));
        throws(PDOException::class, '2006', fn () => $pdo->pipeline(['SELECT 1']));
    };
    $account->pool(2, $options)->parallel([$killed, $kill]);

    $pdo = $account->pool(1, $options + ['read_timeout' => getenv('RUSTPOOL_VALGRIND') ? 3 : 0.3])->get();
    $id = id($pdo);
    $endless = 'SELECT COUNT(*) FROM (' . numbers(100000) . ') a, (' . numbers(100000) . ') b WHERE a.n + b.n < RAND()';
    throws(PDOException::class, 'read_timeout', fn () => $pdo->pipeline([$wrong, $endless, $endless]));
    eventually(fn () => !in_array($id, $account->connections()));

    // A link that died at the last return costs it nothing, and one that dies later sends nothing twice.
    $relay = new Relay($account->server->port, 0.02);
    $pool = new RustPool($account->dsn($relay->port), 1, $options);
    $first = id($pdo = $pool->get());
    $relay->cutNextReply(3);
    $pool->put($pdo);
    [$id, $text] = ($pdo = $pool->get())->pipeline(['SELECT CONNECTION_ID()', ['SELECT ?', ['moved']]]);
    same([$id->fetchColumn() > $first, $text->fetchColumn()], [true, 'moved']);
    $relay->commands();
    $relay->cutNextReply();
    throws(PDOException::class, '2006', fn () => $pdo->pipeline(['SELECT CONNECTION_ID()', 'SELECT CONNECTION_ID()']));
    // On MySQL the reply that is cut is that to the prepares, which go first.
    $sent = Server::isMySql() && !$options[PDO::ATTR_EMULATE_PREPARES] ? 0 : 2;
    same(count(preg_grep('/^execute|^query SELECT CONNECTION_ID/', $relay->commands())), $sent);
    unset($pdo, $id, $text);
}
echo 'ok';
?>
--EXPECT--
ok
