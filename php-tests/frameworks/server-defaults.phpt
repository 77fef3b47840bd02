--TEST--
The adapters leave the charset and autocommit to the server, unless they are configured
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework(getenv('DBAL') ?: 'Doctrine/DBAL');

$server = Server::launch('--character-set-server=latin1', '--autocommit=0');
$account = $server->account();
// The variable makes sure that the next borrower's connection is reset.
$session = fn (PDO $pdo) => one($pdo, "SELECT CONCAT(@@character_set_client, ' ', @@autocommit + 0), @a := 1");
$laravel = function (?string $charset, array $options, bool $isPooled) use ($account): PDO {
    $config = ['charset' => $charset, 'collation' => null, 'options' => $options];
    return laravel($account->dsn(), $isPooled, $config)->getConnection()->getPdo();
};
$doctrine = function (?string $charset, array $options, bool $isPooled) use ($account): PDO {
    $params = $isPooled ? ['driverClass' => RustPool\Doctrine\Driver::class] : ['driver' => 'pdo_mysql'];
    $params += ['host' => '127.0.0.1', 'port' => $account->server->port, 'driverOptions' => $options];
    $params += ['user' => $account->name, 'password' => Account::PASSWORD] + array_filter(['charset' => $charset]);
    return Doctrine\DBAL\DriverManager::getConnection($params)->getNativeConnection();
};
foreach (['Laravel' => $laravel, 'Doctrine' => $doctrine] as $name => $open) {
    foreach (['a login', 'a reset'] as $after) {
        same($session($open(null, [], true)), 'latin1 0', "$name after $after");
        same($session($open('utf8mb4', [], true)), 'utf8mb4 0', "$name with a charset after $after");
        same($session($open(null, [PDO::ATTR_AUTOCOMMIT => true], true)), 'latin1 1', "$name after $after");
        gc_collect_cycles();
    }
    if (extension_loaded('pdo_mysql')) {
        same($session($open(null, [], false)), 'latin1 0', "stock $name");
        same($session($open('utf8mb4', [], false)), 'utf8mb4 0', "stock $name with a charset");
    }
}
same($session($account->pool()->get()), 'utf8mb4 1');
echo 'ok';
?>
--EXPECT--
ok
