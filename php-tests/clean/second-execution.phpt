--TEST--
A statement that is prepared anew never gets the wrong value of MariaDB's second execution (MDEV-31270)
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE no_rows (a INT) ENGINE MyISAM; CREATE TABLE one_row ENGINE MyISAM SELECT 1 b');
$sql = 'SELECT MAX(a), a IN (SELECT b FROM one_row) FROM no_rows';
$row = fn (PDOStatement $statement) => $statement->fetch(PDO::FETCH_NUM);
$ways = [
    'once' => fn (PDO $pdo) => [run($pdo, $sql)],
    'twice' => fn (PDO $pdo) => [run($pdo, $sql), run($pdo, $sql)],
    'in a pipeline' => fn (PDO $pdo) => $pdo->pipeline([$sql, $sql, $sql]),
];
// MySQL refuses the query under its own sql_mode.
$native = [PDO::ATTR_EMULATE_PREPARES => false] + (Server::isMySql() ? ['init' => ["SET sql_mode = ''"]] : []);
foreach ([[], ['reset' => 'auto']] as $options) {
    $pool = $account->pool(1, $options + $native);
    foreach ($ways as $way => $work) {
        foreach ([1, 2, 3] as $borrower) {
            $rows = array_map($row, $work($pool->get()));
            same($rows, array_fill(0, max(1, count($rows)), [null, null]), $way);
        }
    }
}
echo 'ok';
?>
--EXPECT--
ok
