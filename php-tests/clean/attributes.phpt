--TEST--
Every borrower starts from the pool's attributes and init, whatever the last one set
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

class Special extends PDOStatement
{
}

$options = [
    PDO::ATTR_CASE => PDO::CASE_UPPER,
    PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_ASSOC,
    PDO::ATTR_STATEMENT_CLASS => [Special::class],
    PDO::ATTR_AUTOCOMMIT => false,
    PDO::MYSQL_ATTR_INIT_COMMAND => 'SET @first = 1',
    'init' => ['SET @second = @first + 1;', "SET time_zone = '+02:00' -- a comment"],
];
$changes = [
    PDO::ATTR_CASE => PDO::CASE_LOWER,
    PDO::ATTR_ORACLE_NULLS => PDO::NULL_TO_STRING,
    PDO::ATTR_STRINGIFY_FETCHES => true,
    PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_NUM,
    PDO::ATTR_ERRMODE => PDO::ERRMODE_SILENT,
    PDO::ATTR_STATEMENT_CLASS => [PDOStatement::class],
    PDO::ATTR_AUTOCOMMIT => true,
    PDO::ATTR_EMULATE_PREPARES => false,
    PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false,
];
$pool = account()->pool(1, $options);
$view = function (PDO $pdo) use ($changes) {
    $statement = $pdo->query('SELECT @second b, @@time_zone z, @@autocommit a, NULL n');
    same([$statement::class, $statement->fetch()], [
        Special::class,
        ['B' => 2, 'Z' => '+02:00', 'A' => 0, 'N' => null],
    ]);
    return [id($pdo), array_map($pdo->getAttribute(...), array_keys($changes))];
};
$clean = $pool->with($view);
$pool->with(function (PDO $pdo) use ($changes) {
    same(array_unique(array_map($pdo->setAttribute(...), array_keys($changes), $changes)), [true]);
    $pdo->exec("SET @second = 0, time_zone = '+05:00'");
});
same($pool->with($view), $clean);

$broken = account()->pool(1, ['init' => ['SELECT nope']]);
throws(PDOException::class, "[1054] Unknown column 'nope'", $broken->get(...));
echo 'ok';
?>
--EXPECT--
ok
