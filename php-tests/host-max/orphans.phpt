--TEST--
A dead worker's connection is killed only if its id still means that connection
--FILE--
<?php
use RustPool\Testing\{Relay, Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$options = ['host_max' => 1, 'timeout' => 60];
$kills = fn () => (int) $account->admin()->query("SHOW GLOBAL STATUS LIKE 'Com_kill'")->fetchColumn(1);

$worker = new Worker($account, 1, $options);
$id = $worker->run('id($held = $pool->get())');
$worker->process->signal(SIGKILL);
$server->kill();
$server->start();
$bystanders = [];
while (!isset($bystanders[$id]) && count($bystanders) <= $id) {
    $pdo = $account->pool(1)->dedicated();
    $bystanders[id($pdo)] = $pdo;
}
same(one($account->pool(1, $options)->get(), 'SELECT 1'), 1);
same([id($bystanders[$id]), $kills()], [$id, 0], 'after a restart');

// Behind a relay the server sees another port than the worker does. The id is enough unless the server is young.
eventually(fn () => server_status($account->admin(), 'Uptime') > 3);
$relay = new Relay($server->port);
$worker = new Worker($account, 1, $options, env: ['DSN' => $account->dsn($relay->port)]);
$id = $worker->run('id($held = $pool->get())');
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1)');
$worker->start('$held->exec("INSERT INTO t VALUES (1)")');
becomes(fn () => $account->connections("info LIKE 'INSERT%'"), [$id]);
$worker->process->signal(SIGKILL);
same(one((new RustPool($account->dsn($relay->port), 1, $options))->get(), 'SELECT 1'), 1);
same($kills(), 1, 'with another port');
becomes(fn () => $account->connections("id = $id"), []);
echo 'ok';
?>
--EXPECT--
ok
