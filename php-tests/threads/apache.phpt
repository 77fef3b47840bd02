--TEST--
Under Apache each virtual host has its own settings and log, and a graceful restart reads php.ini
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('threads');
?>
--FILE--
<?php
use RustPool\Testing\Apache;

require __DIR__ . '/../support/bootstrap.php';


$account = account();
[$logs, $socket] = [temp_dir(), $account->server->socket()];
$site = fn (string $name, string ...$lines) => [
    '<VirtualHost *>', "ServerName $name", "php_admin_value error_log $logs/$name", ...$lines, '</VirtualHost>',
];
$on = ['php_admin_flag rustpool.takeover on', 'php_admin_value rustpool.slow_after 0.001'];
$apache = new Apache(4, ['DSN' => $account->dsn(host: 'localhost')], [
    ...$site('stock', "php_admin_value pdo_mysql.default_socket $socket"),
    ...$site('pooled', "php_admin_value pdo_mysql.default_socket $socket", ...$on),
    ...$site('elsewhere', "php_admin_value pdo_mysql.default_socket $logs/no.sock", ...$on),
    ...$site('mistaken', 'php_admin_value rustpool.timeout soon'),
]);
$ask = fn (string $name) => $apache->run('require "' . __DIR__ . '/../support/bootstrap.php";
    $pdo = attempt(fn () => new PDO(getenv("DSN")));
    $pdo instanceof PDO || exit($pdo->getMessage());
    echo json_encode([is_pooled($pdo), one($pdo, "SELECT @init, SLEEP(0.002)")]);
    ', [], ['Host' => $name]);
foreach (range(1, 8) as $turn) {
    same([$ask('stock'), $ask('pooled')], ['[false,null]', '[true,null]']);
    contains($ask('elsewhere'), 'No such file');
    same($apache->run('echo 1;', [], ['Host' => 'mistaken']), '1');
}
same(array_map('basename', glob("$logs/*")), ['mistaken', 'pooled']);
same(substr_count(file_get_contents("$logs/pooled"), 'slow statement'), 8);
same(substr_count(file_get_contents("$logs/mistaken"), 'rustpool.timeout must be'), 1);

foreach ([1, 2] as $round) {
    [$processes, $connections] = [$apache->workers(), $account->connections()];
    $apache->configure(['rustpool.init[]' => "SET @init = $round"]);
    $apache->restartGracefully();
    eventually(fn () => !array_intersect($processes, $apache->workers()));
    same($ask('pooled'), "[true,$round]");
    becomes(fn () => array_intersect($connections, $account->connections()), []);
}
lacks($apache->log(), 'signal');
echo 'ok';
?>
--EXPECT--
ok
