<?php

/**
 * Runs workers of a released build beside this one's, as a reload does. Usage: upgrade.php RELEASED-LIBRARY
 */

declare(strict_types=1);

use RustPool\Testing\{Account, Fpm, Process, Server, Worker};

require __DIR__ . '/support/bootstrap.php';

$ini = temp_dir() . '/php.ini';
file_put_contents($ini, str_replace(getenv('RUSTPOOL_LIBRARY'), $argv[1], file_get_contents(php_ini_loaded_file())));
$builds = ['old' => ['PHPRC' => $ini], 'new' => []];
$server = Server::launch();
$account = $server->account();
$options = ['host_max' => 3, 'timeout' => 30, 'name' => 'shop'];
$refusal = 'attempt(fn () => new RustPool(getenv("DSN"), 1, ["multiplex" => true])) instanceof ValueError';
same((new Worker($account, 1, [], env: $builds['old']))->run($refusal), true, 'the old build is loaded');

// Each side gets a place from the other, whether that one is idle or dies.
foreach ([['old', 'new'], ['new', 'old']] as [$from, $to]) {
    [$holder, $waiter] = array_map(fn ($it) => new Worker($account, 3, $options, env: $builds[$it]), [$from, $to]);
    $holder->run('$pool->warm(3)');
    same($waiter->run('one($held = $pool->get(), "SELECT 1")'), 1);
    $holder->run('$both = [$pool->get(), $pool->get()]');
    contains($waiter->run('$pool->get(0.3)'), 'all 3 places of host_max taken');
    $waiter->start('count([$pool->get(), $pool->get()])');
    $holder->process->signal(SIGKILL);
    same($waiter->result(), 2);
    unset($holder, $waiter);
}
becomes($account->connections(...), []);

$code = '$options = json_decode(getenv("OPTIONS"), true) + ($_GET["multiplex"] ? ["multiplex" => true] : []);
    $pdo = (new RustPool(getenv("DSN"), 1, $options))->get();
    $sql = "SELECT id FROM information_schema.processlist WHERE " . getenv("NOT_CLOSING");
    $read = fn () => $pdo->query($sql)->fetchAll(PDO::FETCH_COLUMN);
    preg_match("/^rustpool_acquired_total{pool=.shop.} (\d+)/m", RustPool::metrics(), $found);
    echo count(array_intersect($read(), $read())), " ", getmypid(), " ", $found[1];';
$env = ['DSN' => $account->dsn(), 'OPTIONS' => json_encode($options), 'NOT_CLOSING' => Account::NOT_CLOSING];
$fpms = array_map(fn ($build) => new Fpm(6, $env + $build), $builds);
foreach ([0, 1] as $multiplex) {
    [$clients, $served, $counted, $most] = [[], [], [], 0];
    $queries = ['old' => ['multiplex' => 0], 'new' => ['multiplex' => $multiplex]];
    $send = fn ($build, $client) => $client->send($fpms[$build]->script($code), $queries[$build]);
    foreach (array_merge(...array_fill(0, 6, array_keys($fpms))) as $build) {
        $send(...$clients[] = [$build, $fpms[$build]->connect()]);
    }
    for ($left = 6000; $clients;) {
        [$ready, $none] = [array_map(fn ($client) => $client[1]->socket, $clients), null];
        same(stream_select($ready, $none, $none, 60) > 0, true);
        foreach (array_keys($ready) as $key) {
            same(sscanf($response = $clients[$key][1]->receive(), '%d %d %d', $open, $pid, $total), 3, $response);
            $most = max($most, $open);
            same($total >= ($counted[$pid] ?? 0), true, 'a counter has fallen');
            [$counted[$pid], $served[$pid]] = [$total, ($served[$pid] ?? 0) + 1];
            $left-- > 0 ? $send(...$clients[$key]) : $clients = array_diff_key($clients, [$key => true]);
        }
    }
    same($most, 3, 'the most connections at once');
    same([count($served), min($served) >= 10], [12, true], 'requests for each worker: ' . json_encode($served));
}
unset($fpms['old']);
same(metric('acquired_total{pool="shop"}') >= max(12000, ...$counted), true, 'counters outlast the old workers');
unset($fpms);

// The library is replaced, and FPM reloaded, with requests in flight.
copy($argv[1], $library = temp_dir() . '/rustpool.so');
file_put_contents($ini, str_replace($argv[1], $library, file_get_contents($ini)));
$fpm = new Fpm(6, $env + $builds['old']);
$script = $fpm->script('$pdo = (new RustPool(getenv("DSN"), 1, json_decode(getenv("OPTIONS"), true)))->get();
    echo $pdo->query("SELECT SLEEP(0.005)")->fetchColumn(), " ", phpversion("rustpool");');
[$before, $responses, $clients] = [metric('acquired_total{pool="shop"}'), [], []];
for ($sent = 0; $sent < 1000 || $clients; $sent++) {
    if ($sent === 200) {
        Process::output(['install', getenv('RUSTPOOL_LIBRARY'), $library]);
    }
    $sent === 400 && $fpm->master->signal(SIGUSR2);
    $sent < 1000 && ($clients[] = $fpm->connect())->send($script, []);
    if (count($clients) > 5 || $sent >= 1000) {
        $responses[] = array_shift($clients)->receive();
    }
}
same(array_values(array_unique($responses)), ['0 0.1.0', '0 ' . phpversion('rustpool')]);
same(metric('acquired_total{pool="shop"}'), $before + 1000);
unset($fpm, $server);
echo "Workers of both builds keep to one cap, and all are served, also through a reload\n";
