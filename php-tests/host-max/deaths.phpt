--TEST--
A worker that is killed or stopped costs its own connections at most, and its statement is stopped
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)');
$options = ['host_max' => 2, 'timeout' => 60, 'name' => $account->name];
$blocked = fn () => $account->connections("info LIKE 'UPDATE t%'");

// Over a socket, a connection of the server's first seconds cannot be told from a later run's.
eventually(fn () => $admin->query("SHOW STATUS LIKE 'Uptime'")->fetchColumn(1) > 3);
$locker = $account->server->admin();
$locker->exec("USE $account->name; BEGIN; SELECT * FROM t WHERE id = 1 FOR UPDATE");
$socket = preg_replace('/host=.*?port=\d+/', "unix_socket={$account->server->socket()}", $account->dsn());
foreach ([$account->dsn(), $socket] as $dsn) {
    for ($round = 0, $dead = []; $round < 4; $round++) {
        $workers = array_map(fn () => new Worker($account, 1, $options, env: ['DSN' => $dsn]), [1, 2]);
        $ids = array_map(fn ($worker) => $worker->run('id($held = $pool->get())'), $workers);
        array_map(fn ($worker) => $worker->start('$held->exec("UPDATE t SET n = n + 1 WHERE id = 1")'), $workers);
        becomes($blocked, $ids);
        unset($workers);
    }
    $pool = new RustPool($dsn, 2, $options);
    $pool->warm(2);
    becomes($blocked, []);
    $pool->drain();
}
$locker->exec('COMMIT');
same(one($admin, 'SELECT n FROM t WHERE id = 1'), 0);

$options['host_max'] = 1;
$waiting = function (int $count) use ($account) {
    becomes(fn () => metric("waiters{pool=\"$account->name\"}"), (float) $count);
    // Its turn is taken a moment later.
    usleep(200000);
};
[$holder, $victim, $next] = array_map(fn () => new Worker($account, 1, $options), [1, 2, 3]);
foreach ([SIGSTOP, SIGKILL] as $signal) {
    $id = $holder->run('id($held = $pool->get())');
    $victim->start('id($pool->get())');
    $waiting(1);
    $next->start('id($pool->get())');
    $waiting(2);
    // It is still first in line, and so is sent the connection.
    $victim->process->signal($signal);
    $holder->run('$pool->put($held)');
    same($next->result(), $id);
    if ($signal === SIGSTOP) {
        $victim->process->signal(SIGCONT);
        same($victim->result(), $id);
    }
}

$holder->run('[($held = $pool->get())->beginTransaction(), $held->exec("UPDATE t SET n = 5 WHERE id = 2")]');
$next->start('one($pool->get(), "SELECT n FROM t WHERE id = 2 FOR UPDATE")');
$waiting(1);
$holder->process->signal(SIGKILL);
same($next->result(), 0);
echo 'ok';
?>
--EXPECT--
ok
