--TEST--
Laravel's connections behave as the stock ones do, however they are configured
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--FILE--
<?php
use RustPool\Testing\{Certificates, Process};

require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework('Doctrine/DBAL');

$account = account();
$options = [PDO::ATTR_PREFETCH => 1, 'mine' => 1, PDO::ATTR_CASE => PDO::CASE_UPPER];
$capsule = laravel($account->dsn(), true, ['options' => $options, 'pool' => ['max' => 1, 'name' => $account->name]]);
[$app, $manager] = [$capsule->getContainer(), $capsule->getDatabaseManager()];
$inUse = fn () => metric("connections{pool=\"$account->name\",state=\"in_use\"}");
foreach (['default', 'default::write'] as $name) {
    $db = $manager->connection($name);
    $ask = fn () => [(array) $db->selectOne('SELECT DATABASE() d, @a a'), $db->statement('SET @a = 1')][0];
    same($ask(), ['D' => $account->name, 'A' => null]);
    // As after connectUsing() or build(), the name is not in the configuration.
    [$connections, $app['config']['database.connections']] = [$app['config']['database.connections'], []];
    $app['events']->dispatch('Illuminate\Queue\Events\Looping');
    same([$inUse(), $ask(), $inUse()], [0.0, ['D' => $account->name, 'A' => null], 1.0], $name);
    // No Laravel works with DBAL 4.
    $viaDbal = fn () => class_exists(Doctrine\DBAL\Events::class) && $db->getDoctrineSchemaManager()->listTableNames();
    foreach ([fn () => $db->statement('DO 0'), $viaDbal] as $job) {
        [$app['events']->dispatch('Illuminate\Queue\Events\Looping'), $job()];
    }
    $app['events']->dispatch('Illuminate\Queue\Events\Looping');
    // DBAL's objects form a cycle.
    gc_collect_cycles();
    same([$inUse(), $db->getReadPdo() === $db->getPdo()], [0.0, true], "$name, one session");
    $app['config']['database.connections'] = $connections;
    $manager->purge($name);
}

// The stock configuration drops its TLS option when pdo_mysql is missing.
$ini = temp_dir() . '/php.ini';
file_put_contents($ini, str_replace("extension=pdo_mysql\n", '', file_get_contents(php_ini_loaded_file())));
$code = 'require "' . __DIR__ . '/../support/frameworks.php";
    same(extension_loaded("pdo_mysql"), false);
    $db = laravel(getenv("DSN"), !ini_get("rustpool.takeover"), ["options" => []])->getConnection();
    // As with a cached configuration, which the provider alone can serve.
    if (!ini_get("rustpool.takeover")) {
        unset($_SERVER["MYSQL_ATTR_SSL_CA"], $_ENV["MYSQL_ATTR_SSL_CA"]);
        putenv("MYSQL_ATTR_SSL_CA");
    }
    echo $db->selectOne("SHOW STATUS LIKE \'Ssl_cipher\'")->Value ? "encrypted" : "plain";';
foreach ([0, 1] as $takeover) {
    foreach ([Certificates::path('ca.pem') => 'encrypted', 'null' => 'plain'] as $ca => $expected) {
        $host = $expected === 'plain' ? '127.0.0.1' : "localhost:{$account->server->port}";
        $environment = ['PHPRC' => $ini, 'DSN' => $account->dsn(host: $host), 'MYSQL_ATTR_SSL_CA' => $ca];
        same(Process::output(Process::php($code, ['rustpool.takeover' => $takeover]), $environment), $expected);
    }
}
echo 'ok';
?>
--EXPECT--
ok
