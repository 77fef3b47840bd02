--TEST--
A read is sent once, though a view's function writes and the last borrower's has set a variable
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
array_map($admin->exec(...), [
    'CREATE TABLE t (a INT)',
    'CREATE FUNCTION sets() RETURNS INT BEGIN SET @a = 1, @@div_precision_increment = 2; RETURN 1; END',
    'CREATE FUNCTION inserts() RETURNS INT BEGIN INSERT INTO t VALUES (1); RETURN 1; END',
    'CREATE VIEW setting AS SELECT sets() v',
    'CREATE VIEW inserting AS SELECT inserts() v',
]);
foreach ([[], ['reset' => 'auto']] as $options) {
    foreach ([true, false] as $emulate) {
        $pool = $account->pool(1, $options + [PDO::ATTR_EMULATE_PREPARES => $emulate]);
        for ($round = 0; $round < 200; $round++) {
            same([one($pool->get(), 'SELECT v FROM setting'), one($pool->get(), 'SELECT v FROM inserting')], [1, 1]);
        }
        same($admin->exec('DELETE FROM t'), 200, json_encode([$options, $emulate]));
    }
}
echo 'ok';
?>
--EXPECT--
ok
