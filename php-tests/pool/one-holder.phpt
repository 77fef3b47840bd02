--TEST--
A PDO kept after put() throws in every error mode and cannot disturb the next borrower
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
foreach ([true, false] as $emulate) {
    foreach ([PDO::ERRMODE_SILENT, PDO::ERRMODE_WARNING, PDO::ERRMODE_EXCEPTION] as $mode) {
        $pool = $account->pool(1, [PDO::ATTR_ERRMODE => $mode, PDO::ATTR_EMULATE_PREPARES => $emulate]);
        $old = $pool->get();
        $rows = run($old, 'SELECT ? UNION SELECT 2', ['1']);
        $statement = $old->prepare('SELECT ?');
        $pool->put($old);

        $new = $pool->get();
        $new->beginTransaction();
        $uses = [
            fn () => $old->query('DO 1'), fn () => $old->exec('ROLLBACK'), fn () => $old->prepare('DO 1'),
            $old->beginTransaction(...), fn () => $old->quote('a'), fn () => $statement->execute(['a']),
            fn () => $old->getAttribute(PDO::ATTR_SERVER_INFO), fn () => $old->setAttribute(PDO::ATTR_AUTOCOMMIT, 0),
        ];
        foreach ($uses as $use) {
            throws(PDOException::class, 'returned to the pool', $use);
        }
        throws(PDOException::class, 'no active transaction', $old->rollBack(...));
        same($rows->fetchAll(PDO::FETCH_COLUMN), ['1', '2'], 'buffered rows');
        $pool->put($old);
        unset($old, $rows, $statement, $uses, $use);
        same([$new->inTransaction(), one($new, 'SELECT 7'), $pool->stats()['in_use']], [true, 7, 1]);
        $pool->put($new);
    }
}
echo 'ok';
?>
--EXPECT--
ok
