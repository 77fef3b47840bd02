--TEST--
Without pdo_mysql, the takeover finds the CA that Laravel's cached configuration has dropped
--FILE--
<?php
use RustPool\Testing\{Certificates, Process};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$base = temp_dir();
file_put_contents("$base/php.ini", str_replace("extension=pdo_mysql\n", '', file_get_contents(php_ini_loaded_file())));
mkdir("$base/bootstrap/cache", recursive: true);
$code = 'error_reporting(E_ALL & ~E_DEPRECATED);
    require "Illuminate/autoload.php";
    same(extension_loaded("pdo_mysql"), false);
    $app = new Illuminate\Foundation\Application(getenv("BASE"));
    $app->bootstrapWith([
        Illuminate\Foundation\Bootstrap\LoadEnvironmentVariables::class,
        Illuminate\Foundation\Bootstrap\LoadConfiguration::class,
    ]);
    same($app->configurationIsCached(), true);
    $app->register(Illuminate\Database\DatabaseServiceProvider::class);
    $status = attempt(fn () => $app["db"]->selectOne("SHOW STATUS LIKE \'Ssl_cipher\'"));
    echo $status instanceof PDOException ? $status->getMessage() : ($status->Value ? "encrypted" : "plain");';
$outcome = function (array $options = [], array $environment = []) use ($account, $base, $code): string {
    $connection = [
        'driver' => 'mysql', 'host' => "localhost:{$account->server->port}", 'database' => $account->name,
        'username' => $account->name, 'password' => $account::PASSWORD, 'options' => $options,
    ];
    $config = ['app' => ['env' => 'live'], 'database' => ['default' => 'db', 'connections' => ['db' => $connection]]];
    file_put_contents("$base/bootstrap/cache/config.php", '<?php return ' . var_export($config, true) . ';');
    $environment += ['PHPRC' => "$base/php.ini", 'BASE' => $base];
    return Process::output(Process::php($code, ['rustpool.takeover' => 1]), $environment);
};

$ca = Certificates::path('ca.pem');
same($outcome(), 'plain', 'no file');
// As cached by a PHP that has pdo_mysql.
same($outcome([PHP_VERSION_ID < 80500 ? 1009 : 1008 => $ca]), 'encrypted');
$files = [
    "A=1\nMYSQL_ATTR_SSL_CA=$ca\nB=2" => 'encrypted',
    "MYSQL_ATTR_SSL_CA=\r\nexport MYSQL_ATTR_SSL_CA = \"$ca\" # ours\r\n" => 'encrypted',
    "# MYSQL_ATTR_SSL_CA=$ca\nMYSQL_ATTR_SSL_CAPATH=/" => 'plain',
    'MYSQL_ATTR_SSL_CA="${OTHER}"' => 'cannot read',
    'MYSQL_ATTR_SSL_CA=null # none' => 'plain',
];
foreach ($files as $text => $expected) {
    file_put_contents("$base/.env", $text);
    contains($outcome(), $expected);
}
file_put_contents("$base/.env.live", "MYSQL_ATTR_SSL_CA='$ca'");
same($outcome([], ['APP_ENV' => 'live']), 'encrypted');
mkdir("$base/.env.unreadable");
contains($outcome([], ['APP_ENV' => 'unreadable']), 'cannot tell whether');
same($outcome([], ['APP_ENV' => 'unreadable', 'MYSQL_ATTR_SSL_CA' => 'null']), 'plain');
echo 'ok';
?>
--EXPECT--
ok
