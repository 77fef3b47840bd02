--TEST--
Behind HAProxy over two servers, each PDO stays on its own
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Fpm, Process, Server};

require __DIR__ . '/../support/bootstrap.php';

[$other, $account, $port, $dir] = [Server::launch(), account(), free_port(), temp_dir()];
(new Account($other, $account->name))->create();
$ports = [$other->port, $account->server->port];
sort($ports);
file_put_contents("$dir/haproxy.cfg", "global
    maxconn 100
    stats socket $dir/admin level admin
listen mysql
    bind 127.0.0.1:$port
    mode tcp
    balance roundrobin
    option redispatch 1
    timeout connect 10s
    timeout client 1h
    timeout server 1h
    server $ports[0] 127.0.0.1:$ports[0]
    server $ports[1] 127.0.0.1:$ports[1]
");
$haproxy = new Process([unpack_debs('haproxy') . '/usr/sbin/haproxy', '-db', '-f', "$dir/haproxy.cfg"], "$dir/log");
eventually(fn () => $haproxy->isRunning() ? @stream_socket_client("tcp://127.0.0.1:$port") : readfile("$dir/log"));

foreach ([4, 2] as $hostMax) {
    $fpm = new Fpm(12, ['DSN' => $account->dsn($port)], ini: ['rustpool.shared_dir' => temp_dir()]);
    $script = $fpm->script('$options = ["host_max" => ' . $hostMax . ', "multiplex" => true, "timeout" => 60];
        $pdo = (new RustPool(getenv("DSN"), 10, $options))->get();
        foreach ([5000, 5000, 0] as $pause) {
            echo $pdo->query("SELECT @@port FROM information_schema.engines")->fetchColumn(), " ";
            usleep($pause);
        }');
    [$left, $seen] = [240, []];
    $next = function () use (&$left) {
        return $left-- > 0 ? [] : null;
    };
    $fpm->load($script, 12, $next, function ($response) use (&$seen) {
        $seen[$response] = true;
    });
    $right = array_map(fn ($port) => "$port $port $port ", $ports);
    same(array_diff(array_keys($seen), $right), []);
    same(count($seen), 2);
}

// One connection for two PDOs that need a server each.
$pool = new RustPool($account->dsn($port), 1, ['multiplex' => true]);
$where = fn (PDO $pdo) => one($pdo, 'SELECT @@port FROM information_schema.engines');
[$a, $b] = [$pool->get(), $pool->get()];
$ofA = $where($a);
$pool->drain();
$ofB = $where($b);
same([$ofA !== $ofB, $where($a), $where($b), $where($a)], [true, $ofA, $ofB, $ofA]);

// The balancer now leads to the other server only, and the connection to this one is busy for long.
$pair = new RustPool($account->dsn($port), 2, ['multiplex' => true, 'timeout' => 30]);
$waiter = $pair->get();
$own = $where($waiter);
$holder = $pair->get();
$holder->beginTransaction();
same($where($holder), $own);
$steer = function (string $command) use ($dir, $own) {
    fwrite($socket = stream_socket_client("unix://$dir/admin"), "$command mysql/$own\n");
    same(trim(stream_get_contents($socket)), '');
};
$steer('disable server');
$tasks = [fn () => [one($holder, 'SELECT SLEEP(1.5)'), $holder->commit()][1], fn () => $where($waiter)];
same($account->pool(2)->parallel($tasks), [true, $own]);
same($pair->stats()['created'] < 32, true, 'it has not logged in without a pause');
$steer('enable server');

$other->kill();
[$lost, $kept] = $ofA === $other->port ? [$a, $b] : [$b, $a];
same($where($kept), $account->server->port);
same(throws(PDOException::class, 'logins have all led to others', fn () => $where($lost))->errorInfo[1], 2000);
same($where($kept), $account->server->port);
echo 'ok';
?>
--EXPECT--
ok
