--TEST--
An FPM pool's php_admin_value turns the takeover on
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$fpm = new Fpm(1, ['DSN' => $account->dsn()], ['php_admin_value[rustpool.takeover] = 1']);
$ids = array_map(
    fn () => (int) $fpm->run('echo (new PDO(getenv("DSN")))->query("SELECT CONNECTION_ID()")->fetchColumn();'),
    [1, 2, 3],
);
same(array_unique($ids), $account->connections());
echo 'ok';
?>
--EXPECT--
ok
