--TEST--
Laravel and Doctrine share one connection under multiplex
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework(getenv('DBAL') ?: 'Doctrine/DBAL');

$account = account();
$account->admin()->exec('CREATE TABLE t (id SERIAL, who TEXT)');
$options = ['max' => 1, 'multiplex' => true, 'timeout' => 0];

$open = fn (string $zone) => laravel($account->dsn(), true, ['timezone' => $zone, 'pool' => $options])->getConnection();
$laravels = array_map($open, ['east' => '+02:00', 'west' => '-02:00']);
foreach ([1, 2] as $round) {
    $ids = array_map(fn ($db) => $db->table('t')->insertGetId(['who' => 'laravel']), $laravels);
    $seen = array_map(fn ($db) => (array) $db->selectOne('SELECT LAST_INSERT_ID() i, @@time_zone z'), $laravels);
    same($seen, ['east' => ['i' => $ids['east'], 'z' => '+02:00'], 'west' => ['i' => $ids['west'], 'z' => '-02:00']]);
}
$laravels['east']->transaction(fn () => throws(Exception::class, 'pinned by a transaction', fn () => [
    $laravels['west']->table('t')->count(),
]));
same([$laravels['west']->table('t')->count(), count($account->connections())], [4, 1]);

$params = ['driverClass' => RustPool\Doctrine\Driver::class, 'driverOptions' => $options, 'host' => '127.0.0.1'];
$params += ['port' => $account->server->port, 'password' => Account::PASSWORD];
$params += ['dbname' => $account->name, 'user' => $account->name];
$doctrines = array_map(fn () => Doctrine\DBAL\DriverManager::getConnection($params), [1, 2]);
array_map(fn ($db) => $db->insert('t', ['who' => 'doctrine']), $doctrines);
$read = fn ($db) => [(int) $db->lastInsertId(), $db->fetchOne('SELECT LAST_INSERT_ID()')];
same([array_map($read, $doctrines), count($account->connections())], [[[5, 5], [6, 6]], 2]);
echo 'ok';
?>
--EXPECT--
ok
