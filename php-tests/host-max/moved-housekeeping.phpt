--TEST--
Keepalive, lifetimes, drain() and the goodbye cover a connection that has moved
--FILE--
<?php
use RustPool\Testing\{Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$pair = function (array $options) use ($server) {
    $account = $server->account();
    $options += ['host_max' => 1, 'timeout' => 30];
    $workers = [new Worker($account, 1, $options), new Worker($account, 1, $options)];
    $id = $workers[0]->run('id($pool->get())');
    same($workers[1]->run('id($pool->get())'), $id);
    return [$account, $id, ...$workers];
};
$status = fn (string $name) => (int) $server->admin()->query("SHOW GLOBAL STATUS LIKE '$name'")->fetchColumn(1);
$aborted = $status('Aborted_clients');

[$account, $id, $first, $second] = $pair(['keepalive' => 0.2, 'init' => 'SET wait_timeout = 2']);
sleep(3);
same($first->run('id($pool->get())'), $id);
$first->run('$pool->drain()');
becomes($account->connections(...), []);
$older = $second->run('id($pool->get())');
$first->run('$pool->drain()');
same($first->run('id($pool->get())') > $older, true, 'one that was elsewhere during the drain');
$id = $second->run('id($pool->get())');
$first->start('exit');
$first->process->wait();
same($account->connections(), [$id]);
$second->start('exit');
becomes($account->connections(...), []);

[$account, $id, $first, $second] = $pair(['max_lifetime' => 2]);
eventually(fn () => [$first->run('id($pool->get())'), $second->run('id($pool->get())')] !== [$id, $id]);
becomes($account->connections(...), []);
[$account, $id, $first, $second] = $pair(['idle_timeout' => 1]);
becomes($account->connections(...), []);
same($status('Aborted_clients'), $aborted);
echo 'ok';
?>
--EXPECT--
ok
