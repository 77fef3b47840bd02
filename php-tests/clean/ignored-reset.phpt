--TEST--
Nothing leaks behind a server that answers OK to a reset and cleans nothing
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (a INT)');
$messes = [
    'SET @a = 1', "SET time_zone = '+05:00'", 'CREATE TEMPORARY TABLE t SELECT 1 a', 'BEGIN; INSERT INTO t VALUES (1)',
    "DO GET_LOCK('$account->name', 20)",
];
$look = "SELECT @a, @@time_zone, COUNT(*), IS_USED_LOCK('$account->name') <=> CONNECTION_ID() FROM t";
foreach ([[], ['reset' => 'auto']] as $options) {
    foreach ($messes as $mess) {
        // Another port, so that each mess meets a pool that knows nothing of its server yet.
        $relay = new Relay($account->server->port);
        $relay->ignoreResets();
        $pool = new RustPool($account->dsn($relay->port), 1, $options);
        foreach ([1, 2, 3] as $borrower) {
            $pool->get()->exec($mess);
            same($pool->get()->query($look)->fetch(PDO::FETCH_NUM), [null, 'SYSTEM', 0, 0], $mess);
        }
    }
}
same(one($account->admin(), 'SELECT COUNT(*) FROM t'), 0);
echo 'ok';
?>
--EXPECT--
ok
