--TEST--
The statement cache is bounded, keeps held statements alive, and follows the database
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

[$account, $other] = [account(), account()];
$account->admin()->exec("GRANT ALL ON $other->name.* TO $account->name; CREATE TABLE t AS SELECT 'mine' a");
$other->admin()->exec("CREATE TABLE t AS SELECT 'theirs' a");
$pdo = $account->pool(1, ['statement_cache' => 2, 'reset' => 'auto', PDO::ATTR_EMULATE_PREPARES => false])->get();
$count = fn (string $name) => (int) $pdo->query("SHOW SESSION STATUS LIKE 'Com_stmt_$name'")->fetchColumn(1);

$held = $pdo->prepare('SELECT 0');
foreach (range(1, 20) as $number) {
    same(one($pdo, "SELECT $number"), $number);
}
same([$held->execute(), $held->fetchColumn()], [true, 0]);
same($count('prepare') - $count('close') <= 4, true, 'open statements');

$matches = function (mixed $value, int $type) use ($pdo) {
    $statement = $pdo->prepare("SELECT ?, '1st' = ?");
    $statement->bindValue(1, $value, $type);
    $statement->bindValue(2, $value, $type);
    return $statement->execute() ? $statement->fetch(PDO::FETCH_NUM) : null;
};
same([$matches(1, PDO::PARAM_INT), $matches('01', PDO::PARAM_STR)], [[1, 1], ['01', 0]], 'no earlier types');

same(one($pdo, 'SELECT a FROM t'), 'mine');
$bound = $pdo->prepare('SELECT a FROM t WHERE ? IS NOT NULL');
$bound->bindValue(1, 1, PDO::PARAM_INT);
$bound->execute();
$pdo->exec("USE $other->name");
same([$bound->execute(['text']), $bound->fetchColumn()], [true, 'mine'], 'bound to the database of its prepare');
same(one($pdo, 'SELECT a FROM t'), 'theirs');
echo 'ok';
?>
--EXPECT--
ok
