--TEST--
Symfony's PDO session handler, which holds a transaction throughout, runs beside a second PDO: 24 workers on 4
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account('WITH MAX_USER_CONNECTIONS 4');
$account->admin()->exec('CREATE TABLE visits (user INT)');
$ini = ['rustpool.takeover' => 1, 'rustpool.multiplex' => 1, 'rustpool.host_max' => 4, 'rustpool.timeout' => 30];
$fpm = new Fpm(24, ['DSN' => $account->dsn()], ini: $ini + ['session.use_cookies' => 0, 'session.gc_probability' => 0]);
$handler = 'require "Symfony/Component/HttpFoundation/autoload.php";
    $handler = new Symfony\Component\HttpFoundation\Session\Storage\Handler\PdoSessionHandler(getenv("DSN"));';
same($fpm->run($handler . '$handler->createTable();'), '');
$script = $fpm->script($handler . 'session_set_save_handler($handler);
    session_id("user$_GET[user]");
    session_start();
    $pdo = new PDO(getenv("DSN"));
    $pdo->prepare("INSERT INTO visits VALUES (?)")->execute([$_GET["user"]]);
    usleep(5000);
    $visits = $pdo->query("SELECT COUNT(*) FROM visits WHERE user = " . (int) $_GET["user"])->fetchColumn();
    $_SESSION["visits"] = ($_SESSION["visits"] ?? 0) + 1;
    echo $visits === $_SESSION["visits"] ? "right" : "wrong";');

$left = 480;
$next = function () use (&$left) {
    return $left-- > 0 ? ['user' => $left % 40] : null;
};
$fpm->load($script, 24, $next, fn ($response) => same($response, 'right'));
$sessions = $account->admin()->query('SELECT sess_data FROM sessions')->fetchAll(PDO::FETCH_COLUMN);
same($sessions, array_fill(0, 40, 'visits|i:12;'));
echo 'ok';
?>
--EXPECT--
ok
