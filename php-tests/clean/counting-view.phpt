--TEST--
By default a variable that a view's function has set is gone for the next borrower
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2);
    CREATE FUNCTION counts() RETURNS INT RETURN (@n := COALESCE(@n, 0) + 1);
    CREATE VIEW counting AS SELECT counts() n FROM t');
ini_set('rustpool.takeover', '1');
foreach ([true, false] as $emulate) {
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulate];
    $ways = [
        'get()' => $account->pool(1, $options)->get(...),
        'the takeover' => fn () => new PDO($account->dsn(), options: $options),
    ];
    foreach ($ways as $way => $borrow) {
        $count = fn () => $borrow()->query('SELECT n FROM counting')->fetchAll(PDO::FETCH_COLUMN);
        same([$count(), $count(), $count()], [[1, 2], [1, 2], [1, 2]], $way);
    }
}
echo 'ok';
?>
--EXPECT--
ok
