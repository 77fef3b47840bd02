--TEST--
A reload says goodbye to the server only with process_control_timeout, and rolls back in any case
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
foreach ([5 => 0, 0 => 1] as $timeout => $aborted) {
    $account = $server->account();
    $account->admin()->exec('CREATE TABLE t (a INT)');
    $fpm = new Fpm(1, ['DSN' => $account->dsn()], ['[global]', "process_control_timeout = $timeout"]);
    $before = server_status($account->admin(), 'Aborted_clients');
    $client = $fpm->connect();
    $client->send($fpm->script('(new RustPool(getenv("DSN")))->transaction(function (PDO $pdo) {
        $pdo->exec("INSERT INTO t VALUES (1)");
        touch(__DIR__ . "/begun");
        for ($end = hrtime(true) + 1.5e9; hrtime(true) < $end;) {
            usleep(10_000);
        }
    });'), []);
    eventually(fn () => is_file("$fpm->dir/begun"));
    $workers = $fpm->workers();
    $fpm->master->signal(SIGUSR2);
    same($client->receive(), $timeout ? '' : null);
    unset($client);
    eventually(fn () => array_diff($fpm->workers(), $workers));
    becomes($account->connections(...), []);
    same(server_status($account->admin(), 'Aborted_clients') - $before, $aborted);
    same(one($account->admin(), 'SELECT COUNT(*) FROM t FOR UPDATE'), $timeout ? 1 : 0);
}
echo 'ok';
?>
--EXPECT--
ok
