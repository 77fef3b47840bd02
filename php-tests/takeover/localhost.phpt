--TEST--
It is off by default; when on, localhost is the socket and pdo.dsn aliases work
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$dsn = $account->dsn(free_port(), 'localhost');
$code = 'echo attempt(fn () => (new PDO("shop"))->getAttribute(PDO::ATTR_CONNECTION_STATUS));';
$ini = [
    'pdo_mysql.default_socket' => $account->server->socket(),
    'pdo.dsn.shop' => "\"$dsn\"",
    'rustpool.takeover' => 1,
];
same(Process::output(Process::php($code, $ini)), 'Localhost via UNIX socket');

$version = attempt(fn () => (new PDO($account->dsn()))->getAttribute(PDO::ATTR_CLIENT_VERSION));
contains((string) $version, extension_loaded('pdo_mysql') ? 'mysqlnd' : 'could not find driver');
echo 'ok';
?>
--EXPECT--
ok
