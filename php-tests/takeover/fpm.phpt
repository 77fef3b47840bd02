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
$settings = ['php_admin_value[rustpool.takeover] = 1', 'php_admin_value[rustpool.max] = 1'];
$fpm = new Fpm(1, ['DSN' => $account->dsn()], $settings);
$ids = array_map(
    fn () => (int) $fpm->run('echo (new PDO(getenv("DSN")))->query("SELECT CONNECTION_ID()")->fetchColumn();'),
    [1, 2, 3],
);
same(array_unique($ids), $account->connections());

$account->admin()->exec('CREATE TABLE t (n INT)');
$persistent = '$open = fn () => new PDO(getenv("DSN"), options: [PDO::ATTR_PERSISTENT => true]);
    echo json_encode($open()->query("SELECT @a, COUNT(*) FROM t")->fetch(PDO::FETCH_NUM));
    ($pdo = $open())->exec("SET @a = 1; BEGIN; INSERT INTO t VALUES (1)");';
foreach (['', 'exit;', 'trigger_error("fatal", E_USER_ERROR);', ''] as $end) {
    same(substr($fpm->run($persistent . $end), 0, 8), '[null,0]', 'a persistent session ends with its request');
}
same($account->connections(), [$ids[0]]);
echo 'ok';
?>
--EXPECT--
ok
