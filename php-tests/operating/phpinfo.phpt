--TEST--
phpinfo() shows the version, the settings and the pools, as text
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Fpm};

require __DIR__ . '/../support/bootstrap.php';

$code = '$pdo = (new RustPool(getenv("DSN"), 3, ["name" => "<b>\nshop"]))->get(); new RustPool(getenv("DSN"));
    phpinfo(INFO_MODULES);';
$account = account();
$page = (new Fpm(1, ['DSN' => $account->dsn()], ini: ['rustpool.slow_after' => 2]))->run($code);
preg_match('/"module_rustpool".*?(<h2|$)/s', $page, $found);
$section = preg_replace('/ *(<[^>]*>\s*)+/', '|', $found[0]);
preg_match('/^version = "(.*)"/m', file_get_contents(__DIR__ . '/../../Cargo.toml'), $version);
contains($section, "|Version|$version[1]|");
contains($section, '|rustpool.slow_after|2|2|');
contains($section, '|&lt;b&gt;\nshop|max 3, open 1, idle 0, in_use 1, waiting 0, acquired 1, created 1,');
contains($section, "/$account->name|max 10, open 0,");
lacks($page, Account::PASSWORD);
echo 'ok';
?>
--EXPECT--
ok
