--TEST--
Containers that share the folder each get their own server, and may have clocks of their own
--FILE--
<?php
use RustPool\Testing\{Account, Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$first = $account->server;
$second = Server::launch('--bind-address=127.0.0.2', "--port=$first->port");
(new Account($second, $account->name))->create();
$unshare = ['unshare', ...(posix_geteuid() === 0 ? [] : ['--map-current-user', '--keep-caps'])];
$options = ['host_max' => 1, 'timeout' => 30];
$dsn = $account->dsn(host: 'database');

$ways = [
    'a socket' => fn (Server $server) => new Worker($account, 1, $options, prefix: ['env', '-C', $server->dir], env: [
        'DSN' => preg_replace('/host=.*?port=\d+/', 'unix_socket=/proc/self/cwd/socket', $dsn),
    ]),
    'a name' => function (Server $server) use ($account, $options, $first, $unshare, $dsn) {
        $hosts = temp_dir() . '/hosts';
        file_put_contents($hosts, ($server === $first ? '127.0.0.1' : '127.0.0.2') . ' database');
        $prefix = [...$unshare, '--mount', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', $hosts];
        return new Worker($account, 1, $options, env: ['DSN' => $dsn], prefix: $prefix);
    },
];
$where = '$pool->with(fn ($pdo) => [one($pdo, "SELECT @@server_id"), id($pdo)])';
foreach ($ways as $way => $start) {
    [$here, $alsoHere, $there] = [$start($first), $start($first), $start($second)];
    foreach ([1, 2, 3] as $round) {
        [$a, $b, $c] = [$here->run($where), $alsoHere->run($where), $there->run($where)];
        same([$a[0], $b, $c[0]], [$first->port, $a, $second->port], $way);
    }
}

// With either clock taken for the other, a waiter would seem dead, or a connection too old or from the future.
$options += ['max_lifetime' => 600, 'name' => $account->name];
$prefix = [...$unshare, '--time', '--monotonic=99999', '--fork', '--kill-child'];
$ahead = new Worker($account, 1, $options, prefix: $prefix);
$level = new Worker($account, 1, $options);
same($ahead->run('hrtime()[0]') - hrtime()[0] > 99000, true);
$ids = array_map(fn ($worker) => $worker->run('id($pool->get())'), [$ahead, $level, $ahead, $level]);
same($ids, array_fill(0, 4, $ids[0]));
$ahead->run('id($held = $pool->get())');
same(listed($account->name, 'seconds')[0][0] < 600, true);
echo 'ok';
?>
--EXPECT--
ok
