--TEST--
Doctrine with a url, as Symfony configures it, is pooled through the middleware
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--FILE--
<?php
use Doctrine\DBAL\{Configuration, DriverManager};
use Doctrine\DBAL\Logging\Middleware as Logging;
use RustPool\Doctrine\Middleware;
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework('Doctrine/DBAL');

$account = account();
$url = "mysql://$account->name:" . Account::PASSWORD . "@127.0.0.1:{$account->server->port}/$account->name";
// DBAL 3 reads the url itself. For DBAL 4, DoctrineBundle does.
$read = fn (string $url) => class_exists(Doctrine\DBAL\Events::class)
    ? ['url' => $url]
    : (new Doctrine\DBAL\Tools\DsnParser(['mysql' => 'pdo_mysql', 'sqlite' => 'pdo_sqlite']))->parse($url);
$connect = fn (array $middlewares, string $url) => DriverManager::getConnection([
    'driver' => 'pdo_mysql', 'host' => 'localhost', 'port' => null, 'user' => 'root', 'password' => null,
    'driverOptions' => [PDO::ATTR_PREFETCH => 1, PDO::ATTR_CASE => PDO::CASE_UPPER, 'x_reconnect_attempts' => 3],
    'defaultTableOptions' => [], ...$read("$url?serverVersion=8.0.0&charset=latin1"),
], (new Configuration())->setMiddlewares($middlewares));
$middlewares = [new Middleware(['max' => 1, 'timeout' => 0]), new Logging(new Psr\Log\NullLogger())];

$db = $connect($middlewares, $url);
$row = $db->fetchAssociative('SELECT CONNECTION_ID() id, @@character_set_client c');
same([$db->getNativeConnection()::class, $row['C']], [RustPool\Connection::class, 'latin1']);
throws(Doctrine\DBAL\Exception::class, '1 of 1 in use', fn () => $connect($middlewares, $url)->fetchOne('SELECT 1'));
$db->close();
same($connect($middlewares, $url)->fetchOne('SELECT CONNECTION_ID()'), $row['ID']);
$late = $connect(array_reverse($middlewares), $url);
throws(LogicException::class, 'must be the first', $late->getNativeConnection(...));
$other = $connect([$middlewares[0]], 'sqlite:///:memory:');
same($other->getDriver()::class, Doctrine\DBAL\Driver\PDO\SQLite\Driver::class);
echo 'ok';
?>
--EXPECT--
ok
