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
    [1, 0],
);
same($both(fn (PDO $pdo) => [$pdo->exec('SET NAMES gbk'), $pdo->quote("\xbf\\")][1]), ["'\xbf\\\\'", "'\xbf\\'"]);
$driver = fn (PDO $pdo) => [
    strtok($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), ' '),
    $pdo->getAttribute(PDO::ATTR_PERSISTENT),
];
same($both($driver, [PDO::ATTR_PERSISTENT => true]), [['mysqlnd', true], ['rustpool', false]]);
same($both(fn () => 'open', [PDO::ATTR_PREFETCH => 1]), ['open', null]);
same($both('id', [PDO::MYSQL_ATTR_SSL_CA => Certificates::path('other-ca.pem')]), [2002, 2026]);
echo 'ok';
?>
--EXPECT--
ok
