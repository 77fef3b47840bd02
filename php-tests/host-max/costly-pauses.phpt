--TEST--
A PDO whose connection cannot move or be reset keeps it through its pauses, and still yields to a waiter
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Certificates, Fpm, Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$cbc = 'ECDHE-RSA-AES128-SHA256';
$server = Server::launch(...Certificates::flags());
$tls = [PDO::MYSQL_ATTR_SSL_CA => Certificates::path('ca.pem'), PDO::MYSQL_ATTR_SSL_VERIFY_SERVER_CERT => false];
$kinds = [
    'init_connect' => ['', 'SET @greeted = 1', []],
    'limits' => ['WITH MAX_QUERIES_PER_HOUR 1000000', '', []],
    'TLS and init_connect' => ['', 'SET @greeted = 1', $tls],
];
// MySQL 8.4 has no cipher that cannot move.
if (!Server::isMySql()) {
    $kinds['CBC'] = ['', '', [PDO::MYSQL_ATTR_SSL_CIPHER => $cbc] + $tls];
    $server->restartWith('--tls-version=TLSv1.2');
}
foreach ($kinds as $kind => [$limits, $initConnect, $options]) {
    $account = $server->account($limits);
    $admin = $account->admin();
    $admin->exec("SET GLOBAL init_connect = '$initConnect'");
    $options += ['host_max' => 2, 'multiplex' => true, 'timeout' => 60];
    $fpm = new Fpm(8, ['DSN' => $account->dsn(), 'OPTIONS' => json_encode($options)]);
    $script = $fpm->script('$pdo = (new RustPool(getenv("DSN"), 2, json_decode(getenv("OPTIONS"), true)))->get();
        foreach ([1, 2, 3, 4] as $n) {
            $pdo->exec("SET time_zone = \'+0$n:00\'");
            echo $pdo->query("SELECT CONCAT(@@time_zone, \'\') FROM information_schema.engines")->fetchColumn();
            usleep(5000);
        }');
    [$left, $before] = [80, server_status($admin, 'Connections')];
    $next = function () use (&$left) {
        return $left-- > 0 ? [] : null;
    };
    $fpm->load($script, 8, $next, fn ($response) => same($response, '+01:00+02:00+03:00+04:00', $kind));
    $logins = server_status($admin, 'Connections') - $before;
    // A connection may be replaced ahead of a request that does not come.
    same($logins <= 80 + 2, true, "$kind: $logins logins for 80 requests");
    unset($fpm);

    $options = ['host_max' => 1, 'timeout' => 20] + $options;
    [$sleeper, $waiter] = [new Worker($account, 1, $options), new Worker($account, 1, $options)];
    same($sleeper->run('[($pdo = $pool->get())->exec("SET time_zone = \'+05:00\'"), present_id($pdo) > 0]'), [0, true]);
    same($waiter->run('present_id($pool->get()) > 0'), true, $kind);
    same($sleeper->run('one($pdo, "SELECT @@time_zone")'), '+05:00', $kind);
}
echo 'ok';
?>
--EXPECT--
ok
