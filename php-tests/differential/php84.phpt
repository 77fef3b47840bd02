--TEST--
PDO::connect() and Pdo\Mysql behave as pdo_mysql's own
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
PHP_VERSION_ID >= 80400 || exit('skip PDO::connect is from PHP 8.4');
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Process};

require __DIR__ . '/../support/bootstrap.php';

class Child extends Pdo\Mysql
{
}

class Plain extends PDO
{
}

$dsn = ($account = account())->dsn();
$options = fn (PDO $like) => [PDO::ATTR_EMULATE_PREPARES => $like->getAttribute(PDO::ATTR_EMULATE_PREPARES)];
// What a case opens by itself must be of the side that it is run for.
$open = function (PDO $like, callable $way, mixed ...$arguments) use ($dsn, $options) {
    $pdo = $way(...$arguments + ['dsn' => $dsn, 'options' => $options($like)]);
    same($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), $like->getAttribute(PDO::ATTR_CLIENT_VERSION));
    return $pdo;
};
$ways = [
    'PDO::connect' => PDO::connect(...),
    'Pdo\Mysql::connect' => Pdo\Mysql::connect(...),
    'Child::connect' => Child::connect(...),
    'new Pdo\Mysql' => fn (...$arguments) => new Pdo\Mysql(...$arguments),
    'new Child' => fn (...$arguments) => new Child(...$arguments),
];
$steps = [
    fn (PDO $pdo) => $pdo::class,
    fn (PDO $pdo) => $pdo->exec('DO 1 / 0, 2 / 0'),
    fn (PDO $pdo) => $pdo->prepare('SELECT 1 / ?')::class,
    fn (PDO $pdo) => run($pdo, 'SELECT 1 / ?', [0])->fetchAll(),
    fn (PDO $pdo) => $pdo->prepare('SELECT 1 ` a`')::class,
    fn (PDO $pdo) => $pdo->beginTransaction(),
    fn (PDO $pdo) => $pdo->exec('INSERT IGNORE INTO t VALUES (1), (1), (1)'),
    fn (PDO $pdo) => $pdo->exec('CREATE TEMPORARY TABLE m ENGINE = MyISAM SELECT 1 a; INSERT INTO m VALUES (2)'),
    fn (PDO $pdo) => $pdo->rollBack(),
    fn (PDO $pdo) => $pdo->query('SELECT 1 / 0')->fetchAll(),
    fn (PDO $pdo) => $pdo->exec('DO nothing'),
    fn (PDO $pdo) => $pdo->exec('DO 1 / 0; DO 1'),
    fn (PDO $pdo) => $pdo->setAttribute(Pdo\Mysql::ATTR_USE_BUFFERED_QUERY, false),
    fn (PDO $pdo) => $pdo->query('SELECT 1 / 0 FROM (SELECT 1 UNION SELECT 2) two')->fetchAll(),
    fn (PDO $pdo) => $pdo->exec("SET time_zone = '+01:00'"),
    fn (PDO $pdo) => [$pdo->quote("\xff'", PDO::PARAM_LOB), $pdo->quote('a', PDO::PARAM_LOB | PDO::PARAM_STR_NATL)],
    fn (PDO $pdo) => run($pdo, "SELECT 1 `a?`, ? /* ? */, \"b\"\"?\" # :c\n, 2 -- ?", [3])->fetchAll(PDO::FETCH_NUM),
    fn (PDO $pdo) => $pdo->exec("SET sql_mode = 'NO_BACKSLASH_ESCAPES'"),
    fn (PDO $pdo) => run($pdo, "SELECT 'a\\', :b", ['b' => 1])->fetchAll(PDO::FETCH_NUM),
    fn (PDO $pdo) => serialize($pdo),
];
$cases = ['a subclass of PDO' => fn () => Plain::connect($dsn)];
foreach ($ways as $name => $way) {
    $cases[$name] = function (PDO $like) use ($open, $way, $steps) {
        $pdo = $open($like, $way);
        return array_map(fn ($step) => [Differential::outcome(fn () => $step($pdo)), $pdo->getWarningCount()], $steps);
    };
    $cases["$name, refused"] = fn (PDO $like) => array_map(
        fn ($arguments) => Differential::outcome(fn () => $open($like, $way, ...$arguments)),
        [['password' => 'wrong'], ['dsn' => "$dsn;dbname=none"], ['dsn' => 'none:'], ['options' => 1], ['dsn' => []]],
    );
    $cases["$name, options"] = function (PDO $like) use ($open, $way) {
        $given = [Pdo\Mysql::ATTR_INIT_COMMAND => 'SET @a = 5', PDO::ATTR_PERSISTENT => $key = 'k' . mt_rand()];
        [$one, $other] = [$open($like, $way, options: $given), $open($like, PDO::connect(...), options: $given)];
        return [$one::class, $other::class, one($one, 'SELECT @a'), id($one) === id($other)];
    };
}
(new Differential($account, 'DROP TABLE IF EXISTS t; CREATE TABLE t (a INT PRIMARY KEY)'))
    ->compare($cases, ['a subclass of PDO' => 'cannot be used for connecting to the "mysql" driver']);

// The class that stands in when pdo_mysql is missing.
$ini = temp_dir() . '/php.ini';
file_put_contents($ini, str_replace("extension=pdo_mysql\n", '', file_get_contents(php_ini_loaded_file())));
$code = '$class = new ReflectionClass(Pdo\Mysql::class);
    $constants = $class->getConstants();
    ksort($constants);
    echo json_encode([$constants, $class->isFinal(), (string) $class->getMethod("getWarningCount")->getReturnType()]);';
same(Process::output(Process::php($code), ['PHPRC' => $ini]), Process::output(Process::php($code)));
echo 'ok';
?>
--EXPECT--
ok
