--TEST--
Processes take their turns in order, past one that is stopped or dead
--FILE--
<?php
use RustPool\Testing\{Relay, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account('WITH MAX_USER_CONNECTIONS 1');
$options = ['host_max' => 1, 'timeout' => 60, 'name' => $account->name];
$account->admin()->exec('CREATE TABLE turns (id SERIAL, who INT)');
$holder = new Worker($account, 1, $options);
$holder->run('id($held = $pool->get())');

$workers = [];
foreach (range(0, 5) as $who) {
    $workers[$who] = new Worker($account, 1, $options);
    $workers[$who]->start("\$pool->get()->exec('INSERT INTO turns (who) VALUES ($who)')");
    eventually(fn () => metric("waiters{pool=\"$account->name\"}") === $who + 1.0);
    // Its housekeeper takes the turn just after that.
    eventually(fn () => count(glob("/proc/{$workers[$who]->process->pid}/task/*")) === 2 && !usleep(100000));
}
$workers[0]->process->signal(SIGSTOP);
$workers[2]->process->signal(SIGKILL);
$holder->process->signal(SIGKILL);
same(array_map(fn ($who) => $workers[$who]->result(), [1, 3, 4, 5]), [1, 1, 1, 1]);
$workers[0]->process->signal(SIGCONT);
same($workers[0]->result(), 1);
same($account->admin()->query('SELECT who FROM turns ORDER BY id')->fetchAll(PDO::FETCH_COLUMN), [1, 3, 4, 5, 0]);

// On a slow link a connection arrives before the reply to its ping, and must still serve the first in line.
[$workers, $account] = [[], account()];
$account->admin()->exec('CREATE TABLE turns (id SERIAL, who INT)');
$relay = new Relay($account->server->port, 0.02);
$env = ['DSN' => $account->dsn($relay->port)];
$workers = array_map(fn () => new Worker($account, 1, $options, env: $env), [0, 1, 2]);
foreach ($workers as $who => $worker) {
    $worker->start("array_sum(array_map(fn () => \$pool->with(fn (\$pdo) => \$pdo->exec(
        'INSERT INTO turns (who) VALUES ($who)') + (int) usleep(250000)), range(1, 4)))");
}
same(array_map(fn ($worker) => $worker->result(), $workers), [4, 4, 4]);
$order = $account->admin()->query('SELECT who FROM turns ORDER BY id')->fetchAll(PDO::FETCH_COLUMN);
same(count(array_unique(array_slice($order, 0, 6))), 3, json_encode($order));
echo 'ok';
?>
--EXPECT--
ok
