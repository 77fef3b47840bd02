--TEST--
PDO::connect and Pdo\Mysql borrow too
--SKIPIF--
<?php
PHP_VERSION_ID >= 80400 || exit('skip PDO::connect is from PHP 8.4');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

class Mine extends Pdo\Mysql
{
}

$account = account();
$dsn = $account->dsn();
$ways = [
    [Pdo\Mysql::class, fn () => PDO::connect($dsn)],
    [Pdo\Mysql::class, fn () => Pdo\Mysql::connect($dsn)],
    [Pdo\Mysql::class, fn () => new Pdo\Mysql($dsn)],
    [Mine::class, fn () => Mine::connect($dsn)],
];
foreach ($ways as [$class, $open]) {
    $pdo = $open();
    same([$pdo::class, $pdo->getWarningCount()], [$class, 0]);
    same([one($pdo, 'SELECT 1 / 0'), $pdo->getWarningCount()], [null, 1]);
    unset($pdo);
}
same(count($account->connections()) <= 2, true, 'pooled');
same(one(PDO::connect($dsn, options: [Pdo\Mysql::ATTR_INIT_COMMAND => 'SET @a = 5']), 'SELECT @a'), 5);
if (class_exists(Pdo\Sqlite::class)) {
    throws(PDOException::class, '', fn () => new Pdo\Sqlite($dsn));
    same(PDO::connect('sqlite::memory:')::class, Pdo\Sqlite::class);
}
throws(PDOException::class, 'cannot be constructed', fn () => RustPool\Connection::connect($dsn));
throws(
    Throwable::class,
    '',
    (new ReflectionClass(Pdo\Mysql::class))->newInstanceWithoutConstructor()->getWarningCount(...),
);
echo 'ok';
?>
--EXPECT--
ok
