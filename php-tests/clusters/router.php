<?php

// The pool behind a real MySQL Router, in each of its modes, and while its server is replaced. Needs MYSQLD.

declare(strict_types=1);

use RustPool\Clusters\{Clients, Router};
use RustPool\Soak\Books;
use RustPool\Testing\{Account, Certificates, Process, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch(...Certificates::make());
$spare = Server::launch(...Certificates::flags());
$ownTls = ['client_ssl_cert' => Certificates::path('server.pem'), 'client_ssl_key' => Certificates::path('server.key')];
$verifies = ';ssl_mode=verify_ca;ssl_ca=' . Certificates::path('ca.pem');
$modes = [
    'no TLS' => [['client_ssl_mode' => 'DISABLED', 'server_ssl_mode' => 'DISABLED'], ''],
    'passed through, no TLS' => [['client_ssl_mode' => 'PASSTHROUGH'], ''],
    'passed through' => [['client_ssl_mode' => 'PASSTHROUGH'], $verifies],
    'TLS offered' => [['client_ssl_mode' => 'PREFERRED', 'server_ssl_mode' => 'AS_CLIENT'] + $ownTls, ''],
    'TLS' => [['client_ssl_mode' => 'REQUIRED', 'server_ssl_mode' => 'REQUIRED'] + $ownTls, $verifies],
];
$sharing = ['connection_sharing' => 1, 'connection_sharing_delay' => 0];
$modes['connection sharing'] = [$sharing + $modes['TLS'][0], $verifies];

$messes = [
    'SET @a = 1', "SET time_zone = '+01:00'", 'SET NAMES latin1', 'USE information_schema', 'SELECT nothing',
    'CREATE TEMPORARY TABLE visits (a INT)', "DO GET_LOCK('held', 0)", "INSERT INTO visits (token) VALUES ('a')",
    "BEGIN; INSERT INTO visits (token) VALUES ('open')",
];
$view = "SELECT @a, @@time_zone, CHARSET('a'), DATABASE(), IS_USED_LOCK('held'),
    (SELECT COUNT(*) FROM visits WHERE token = 'open')";

foreach ($modes as $mode => [$settings, $tls]) {
    $router = new Router([$server], $settings);
    $account = $server->account();
    $books = new Books($account);
    // The server then knows the password's hash, and needs neither TLS nor a key through the router.
    $account->pool(1)->dedicated();
    $dsn = $account->dsn($router->port) . $tls;
    // With connection sharing, the router refuses any client these two in a plain query.
    $shares = isset($settings['connection_sharing']);
    $more = $shares ? '' : ', LAST_INSERT_ID(), @@warning_count';

    foreach ([[], ['reset' => 'auto'], ['multiplex' => true]] as $options) {
        $pool = new RustPool($dsn, 1, $options + ['init' => "SET sql_mode = ''", 'read_timeout' => 30]);
        $read = fn () => $pool->get()->query($view . $more)->fetch(PDO::FETCH_NUM);
        $new = $read();
        foreach ($messes as $mess) {
            attempt(fn () => $pool->get()->exec($mess));
            same($read(), $new, "$mode, " . json_encode($options) . ", after $mess");
        }
        $results = $pool->get()->pipeline([['SELECT ?', [1]], 'SELECT 2', ['SELECT ?', [3]]]);
        same(array_map(fn ($result) => (int) $result->fetchColumn(), $results), [1, 2, 3], $mode);
        unset($results);
        same($pool->stats()['created'], 1, "$mode: logins");
        $pool->drain();
    }

    if ($tls === '') {
        $code = 'foreach (range(1, 3) as $turn) {
            $link = new mysqli("127.0.0.1", ...json_decode(getenv("LOGIN")));
            echo json_encode([is_pooled($link), ...$link->execute_query("SELECT @a, ?", ["b"])->fetch_row()]);
            $link->query("SET @a = 1");
            $link->close();
        }';
        $login = json_encode([$account->name, Account::PASSWORD, $account->name, $router->port]);
        $output = Process::output(Process::php($code, ['rustpool.takeover' => 1]), ['LOGIN' => $login]);
        same($output, str_repeat('[true,null,"b"]', 3), "$mode: mysqli");
    }

    $clients = new Clients();
    $patient = ['timeout' => 30, 'connect_timeout' => 30, 'read_timeout' => 30];
    foreach ([[!$shares, $patient], [false, $patient], [false, ['multiplex' => true] + $patient]] as $arguments) {
        $clients->start('teller.php', $arguments, ['DSN' => $dsn, 'RELAY_PORT' => "$router->port"]);
    }
    $clients->await('committed', 300);
    $clients->stop();
    $books->check($clients->outcomes());
    echo "Router, $mode: ", json_encode(array_count_values($clients->outcomes())), "\n";
}

// Idle connections die with the router's server, and borrowers get new ones to the next.
$router = new Router([$server, $spare], $modes['TLS'][0]);
(new Account($spare, $account->name))->create();
$pool = new RustPool($account->dsn($router->port) . $verifies, 2);
same(one($pool->get(), 'SELECT @@port'), $server->port);
$server->kill();
becomes(fn () => attempt(fn () => one($pool->get(), 'SELECT @@port')), $spare->port);

echo Router::version(), ' passed, before ', one($spare->admin(), 'SELECT VERSION()'), "\n";
