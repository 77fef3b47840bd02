--TEST--
Both adapters take a Closure as the password, and the provider's init has the last word
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--INI--
zend.exception_ignore_args=0
--FILE--
<?php
use Doctrine\DBAL\{Configuration, DriverManager};
use RustPool\Doctrine\{Driver, Middleware};
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework('Doctrine/DBAL');

$account = account();
$calls = 0;
$password = function () use (&$calls) {
    $calls++;
    return Account::PASSWORD;
};
$configs = [
    ['password' => $password, 'pool' => ['name' => 'one']],
    ['password' => '', 'pool' => ['name' => 'two', 'password' => $password]],
];
foreach ($configs as $config) {
    $capsule = laravel($account->dsn(), true, $config);
    $db = $capsule->getConnection();
    same($db->selectOne('SELECT 1 n')->n, 1);
    // The next job's connection needs a login too.
    $account->kill(id($db->getPdo()));
    $capsule->getContainer()['events']->dispatch('Illuminate\Queue\Events\Looping');
    same($db->selectOne('SELECT 2 n')->n, 2);
}
same($calls, 4);

$params = ['host' => '127.0.0.1', 'port' => $account->server->port, 'user' => $account->name];
$direct = ['driverClass' => Driver::class, 'password' => $password, 'driverOptions' => ['name' => 'three']];
same(DriverManager::getConnection($params + $direct)->fetchOne('SELECT 1'), 1);
$config = (new Configuration())->setMiddlewares([new Middleware(['name' => 'four', 'password' => $password])]);
same(DriverManager::getConnection($params + ['driver' => 'pdo_mysql'], $config)->fetchOne('SELECT 1'), 1);
same($calls, 6);

$init = ["SET SESSION sql_mode = 'ANSI_QUOTES'", '', "SET @c = COLLATION('')"];
$init = [...$init, "SET @n = CONCAT_WS('', @n, 'once')", "/* x */ SET time_zone = '+03:00'"];
$capsule = laravel($account->dsn(), true, ['timezone' => '+02:00', 'pool' => ['init' => $init]]);
foreach (range(1, 2) as $job) {
    $row = $capsule->getConnection()->selectOne('SELECT @@sql_mode m, @n n, @@time_zone z, @c c');
    same((array) $row, ['m' => 'ANSI_QUOTES', 'n' => 'once', 'z' => '+03:00', 'c' => 'utf8mb4_unicode_ci']);
    $capsule->getContainer()['events']->dispatch('Illuminate\Queue\Events\Looping');
}

$denied = attempt(laravel($account->dsn(database: 'mysql'), true)->getConnection()->getPdo(...));
contains($denied->getMessage(), '1044');
foreach ($denied->getTrace() as $frame) {
    $isConnectors = str_ends_with($frame['class'] ?? '', 'Connector');
    lacks($isConnectors ? var_export($frame['args'], true) : '', Account::PASSWORD);
}
echo 'ok';
?>
--EXPECT--
ok
