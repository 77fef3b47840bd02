--TEST--
With no database in the DSN, init runs in none, whichever one the last borrower has entered
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$dsn = str_replace("dbname=$account->name;", '', $account->dsn());
$pool = new RustPool($dsn, 1, ['init' => ['SET @first = DATABASE()']]);
foreach (["USE $account->name", "DO 1; USE $account->name"] as $entering) {
    foreach (range(1, 4) as $borrower) {
        $pdo = $pool->get();
        $pdo->exec($borrower % 2 ? "USE $account->name" : $entering);
        same($pdo->query('SELECT @first, DATABASE()')->fetch(PDO::FETCH_NUM), [null, $account->name]);
        unset($pdo);
    }
}

// A reset gives the database the server's collation, also one that was entered unseen.
$account->admin()->exec('ALTER DATABASE COLLATE latin1_bin');
$pool = new RustPool($dsn, 1, ['name' => 'no init']);
foreach (range(1, 8) as $borrower) {
    $pdo = $pool->get();
    $pdo->exec($borrower % 4 ? "USE $account->name" : "DO 1; USE $account->name");
    same(one($pdo, 'SELECT @@collation_database'), 'latin1_bin', "borrower $borrower");
    unset($pdo);
}
echo 'ok';
?>
--EXPECT--
ok
