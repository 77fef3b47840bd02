--TEST--
The order in php.ini makes no difference, and a missing pdo is named
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$php = function (array $extensions, string $code) {
    $flags = array_map(fn ($name) => "-dextension=$name", str_replace('ours', getenv('RUSTPOOL_LIBRARY'), $extensions));
    $settings = ['-drustpool.takeover=1', '-drustpool.shared_dir=' . sandbox()];
    return Process::run([PHP_BINARY, '-n', ...$flags, ...$settings, '-r', $code], ['DSN' => account()->dsn()])[1];
};
contains($php(['ours'], ''), 'Cannot load module "rustpool" because required module "pdo" is not loaded');

$code = 'echo strtok((new PDO(getenv("DSN")))->getAttribute(PDO::ATTR_CLIENT_VERSION), " "), " ",
    implode(",", PDO::getAvailableDrivers()), " ", json_encode((new ReflectionClass("PDO"))->getConstants());';
$expected = $php(['pdo', 'mysqlnd', 'pdo_mysql', 'ours'], $code);
contains($expected, 'rustpool mysql {');
foreach ([['ours', 'pdo', 'mysqlnd', 'pdo_mysql'], ['pdo', 'ours'], ['ours', 'pdo']] as $order) {
    same($php($order, $code), $expected, implode(' ', $order));
}
// Without pdo_mysql, the list follows the setting.
$code = '$list = fn () => json_encode([PDO::getAvailableDrivers(), pdo_drivers()]);
    echo $list(), ini_set("rustpool.takeover", "0"), $list();';
same($php(['pdo', 'ours'], $code), '[["mysql"],["mysql"]]1[[],[]]');
echo 'ok';
?>
--EXPECT--
ok
