--TEST--
connections() follows each connection of each process through its states
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$name = "$account->name\n<b>";
$pool = $account->pool(2, ['name' => $name]);
same(listed($name), []);
[$pdo, $line] = [$pool->get(), __LINE__];
[$id, $keys] = [id($pdo), ['pool', 'pid', 'state', 'connection_id', 'seconds', 'taken_at', 'pinned_by']];
same(array_keys(RustPool::connections()[0]), [...$keys, 'request', 'pinned_at']);
same(listed($name, 'request', 'pinned_at'), [[__FILE__, null]]);
$read = fn (string $name) => listed($name, 'pid', 'state', 'connection_id', 'taken_at', 'pinned_by');
$pdo->beginTransaction();
same($read($name), [[getmypid(), 'in_use', $id, __FILE__ . ":$line", null]]);

// The seconds are those since the last change of state. A keepalive is none.
usleep(200_000);
same(listed($name, 'seconds')[0][0] >= 0.2, true);
$before = microtime(true);
$pool->put($pdo);
same($read($name), [[getmypid(), 'idle', $id, null, null]]);
same(listed($name, 'seconds')[0][0] <= microtime(true) - $before + 0.001, true);
same(listed($name, 'request'), [[null]]);
$pool->drain();
becomes(fn () => $read($name), []);
$account->pool(1, ['name' => $name, 'keepalive' => 0.02])->warm(1);
usleep(200_000);
same(listed($name, 'seconds')[0][0] >= 0.2, true);

// Another process, a fork of it, and its death.
$worker = new Worker($account, 2, ['name' => $name = "$account->name-other", 'multiplex' => true]);
[$pid, $id] = [$worker->process->pid, $worker->run('present_id($pdo = $pool->get())')];
same($read($name), [[$pid, 'idle', $id, null, null]]);
$worker->run('$pdo->beginTransaction()');
[[, $state, , $site, $pin]] = $held = $read($name);
same([$state, str_ends_with($site, "eval()'d code:1"), $pin], ['in_use', true, 'transaction']);
if (function_exists('pcntl_fork')) {
    $worker->run('pcntl_fork() ? pcntl_wait($status) : exit($pool->get()->exec("DO 1"))');
    same($read($name), $held);
}
$worker->run('$pdo->commit()');
$worker->start('$pdo->exec("DO SLEEP(30)")');
becomes(fn () => $read($name), [[$pid, 'in_use', $id, $site, null]]);
$worker->process->stop();
same($read($name), []);

[$listener, $port] = silent_listener();
$silent = new RustPool($account->dsn($port), 1, ['name' => $name, 'min_idle' => 1, 'connect_timeout' => 60]);
becomes(fn () => $read($name), [[getmypid(), 'opening', null, null, null]]);

// A connection is listed under the tenant, and the process, that has it now.
$options = ['host_max' => 1, 'name' => "$account->name-a"];
$id = id($account->pool(1, $options)->get());
$dsn = $account->dsn(database: $account->addDatabase('b'));
(new RustPool($dsn, 1, ['name' => "$account->name-b"] + $options))->get();
same([$read("$account->name-a"), $read("$account->name-b")], [[], [[getmypid(), 'idle', $id, null, null]]]);
$worker = new Worker($account, 1, $options);
same($worker->run('id($pool->get())'), $id);
same($read("$account->name-a"), [[$worker->process->pid, 'idle', $id, null, null]]);
becomes(fn () => $read("$account->name-b"), []);

$elsewhere = new Worker($account, 1, [], ['rustpool.shared_dir' => $dir = temp_dir()]);
$elsewhere->run('0');
chmod("$dir/rustpool-" . posix_geteuid(), 0777);
contains($elsewhere->run('RustPool::connections()'), 'RustPool::connections() cannot use');
same($elsewhere->run('one($pool->get(), "SELECT 1")'), 1);
echo 'ok';
?>
--EXPECT--
ok
