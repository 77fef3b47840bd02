--TEST--
Comments and hints cause no pin and no reset, and an executable comment counts as what this server runs
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
$trace = "/*action='a%27b',route='\\\"; SET @a := GET_LOCK( profiling sql_mode',é*/";
[$own, $others] = Server::isMySql() ? ['/*!50700', '/*M!'] : ['/*M!', '/*!50700'];
$hinted = Server::isMySql57() ? 'SELECT' : 'SELECT /*+ SET_VAR(sort_buffer_size = 16M) */';
$harmless = [
    "SELECT id FROM t $trace", "$trace UPDATE t SET id = 1; $trace", "SET $trace @a = 1", $trace, '-- a',
    "BEGIN $trace", "$trace COMMIT", 'SELECT /*! STRAIGHT_JOIN */ id FROM t', '/*!40101 SET NAMES utf8mb4 */',
    'SELECT /*+ MAX_EXECUTION_TIME(9000) NO_ICP(t) */ id FROM t', 'SELECT /*!40001 SQL_BUFFER_RESULT */ id FROM t',
    "SELECT 1 $others , @a := 1 */", 'SELECT 1 /*!99999 , @a := 1 */', "SET @b = 1 $own , @c = 2 */",
    ...Server::isMySql57() ? [] : [
        "SELECT /*+ SET_VAR(sort_buffer_size = 16M) SET_VAR(sql_mode = 'ANSI') */ id FROM t",
        'UPDATE /*+ SET_VAR(foreign_key_checks = OFF) */ t SET id = 1',
    ],
];
$pool = $account->pool(1, ['multiplex' => true]);
$pdo = $pool->get();
foreach ($harmless as $sql) {
    $pdo->exec($sql);
    same($pool->stats()['in_use'], (int) $pdo->inTransaction(), $sql);
}
$pool->put($pdo);
same($pool->stats()['resets'], 0);

$pool = $account->pool(1, ['multiplex' => true, 'timeout' => 60]);
array_map(fn (string $sql) => $pool->with(fn (PDO $pdo) => $pdo->exec($sql)), ["$hinted 1", 'DO 0', 'DO 0']);
same($pool->stats()['resets'], 0);

// MySQL's report of a hint's variable does not hide that of a later trigger.
$account->admin()->exec('CREATE TRIGGER noise BEFORE DELETE ON t FOR EACH ROW SET @a = 1');
$work = fn (PDO $pdo) => [$pdo->exec("$hinted 1"), $pdo->exec('DELETE FROM t'), $pool->stats()['in_use']][2];
same($pool->with($work), 1);

$harmful = ['DO 1 /*! , @a := 1 */', "DO 1 $own , GET_LOCK(USER(), 0) */", '/*!40101 SET insert_id = 4 */'];
foreach ($harmful as $sql) {
    same($pool->with(fn (PDO $pdo) => [$pdo->exec($sql), $pool->stats()['in_use']][1]), 1, $sql);
}
echo 'ok';
?>
--EXPECT--
ok
