--TEST--
Without pdo_mysql, the takeover finds Laravel's CA among the variables that the web server sets for a request
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Certificates, Fpm};

require __DIR__ . '/../support/bootstrap.php';

$ini = temp_dir() . '/php.ini';
file_put_contents($ini, str_replace("extension=pdo_mysql\n", '', file_get_contents(php_ini_loaded_file())));
$account = account();
$fpm = new Fpm(1, ['PHPRC' => $ini], ini: ['rustpool.takeover' => 1]);
$script = $fpm->script('$pdo = new PDO($_GET["dsn"]);
    echo $pdo->query("SHOW STATUS LIKE \'Ssl_cipher\'")->fetchColumn(1) ? "encrypted" : "plain";');
$client = $fpm->connect();
$variables = ['MYSQL_ATTR_SSL_CA' => Certificates::path('ca.pem')];
same($client->request($script, ['dsn' => $account->dsn(host: 'localhost')], $variables), 'encrypted');
same($client->request($script, ['dsn' => $account->dsn()]), 'plain');
echo 'ok';
?>
--EXPECT--
ok
