--TEST--
The deliberate differences from pdo_mysql, as the manual lists them
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Certificates;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE PROCEDURE p() SELECT 1');
$account->admin()->exec("CREATE PROCEDURE fails() SIGNAL SQLSTATE '45000'");
$both = function (callable $case, array $options = []) use ($account) {
    return array_map(function ($takeover) use ($account, $case, $options) {
        ini_set('rustpool.takeover', $takeover);
        $outcome = attempt(fn () => $case(new PDO($account->dsn(), null, null, $options)));
        return $outcome instanceof PDOException ? $outcome->errorInfo[1] : $outcome;
    }, ['0', '1']);
};
same($both(fn (PDO $pdo) => $pdo->exec('SELECT 1') + one($pdo, 'SELECT 1')), [2014, 1]);
same(
    $both(function (PDO $pdo) {
        ($call = $pdo->query('CALL p()'))->nextRowset();
        return $call->columnCount();
    }, [PDO::ATTR_EMULATE_PREPARES => false]),
    [PHP_VERSION_ID < 80400 ? 1 : 0, 0],
);
same($both(fn (PDO $pdo) => [$pdo->exec('SET NAMES gbk'), $pdo->quote("\xbf\\")][1]), ["'\xbf\\\\'", "'\xbf\\'"]);
same($both(fn (PDO $pdo) => strtok($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), ' ')), ['mysqlnd', 'rustpool']);
$afterAnother = function (PDO $pdo) {
    [$other, $both] = [$pdo->query('DO 0'), $pdo->query('SELECT 1; SELECT 2')];
    unset($other);
    return [$both->nextRowset(), one($pdo, 'SELECT 3')];
};
same($both($afterAnother), [[false, 3], [true, 3]]);
$afterError = function (PDO $pdo) {
    attempt(($signal = $pdo->prepare('CALL fails()'))->execute(...));
    return $signal->nextRowset();
};
same($both($afterError, [PDO::ATTR_EMULATE_PREPARES => false]), [1644, false]);
$afterDrop = function (PDO $pdo) use ($account) {
    $account->admin()->exec('CREATE TABLE t (n INT)');
    $pdo->prepare('SELECT n FROM t');
    $account->admin()->exec('DROP TABLE t');
    return [(bool) $statement = $pdo->prepare('SELECT n FROM t'), attempt($statement->execute(...))->errorInfo[1]];
};
same($both($afterDrop, [PDO::ATTR_EMULATE_PREPARES => false]), [1146, [true, 1146]]);
$unsendable = fn (mixed $value) => function (PDO $pdo) use ($value) {
    ($statement = $pdo->prepare('SELECT ?'))->bindValue(1, $value, PDO::PARAM_LOB);
    $outcome = attempt($statement->execute(...));
    return $outcome instanceof PDOException ? $outcome->getCode() : $statement->fetchColumn();
};
fclose($closed = fopen('php://memory', 'r'));
$expected = [[[], [false, 'HY105']], [new SplFileInfo('a'), [false, 'a']], [$closed, ['HY105', 'HY105']]];
foreach ($expected as [$value, $outcomes]) {
    same($both($unsendable($value), [PDO::ATTR_EMULATE_PREPARES => false]), $outcomes);
}
same($both(fn () => 'open', [PDO::ATTR_EMULATE_PREPARES => '0'])[1], 'open');
same($both('id', [PDO::MYSQL_ATTR_SSL_CA => Certificates::path('other-ca.pem')]), [2002, 2026]);
echo 'ok';
?>
--EXPECT--
ok
