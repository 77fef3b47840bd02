<?php

/**
 * Runs workers of a released build beside this one's, as a reload does, and that release's programs on this one.
 * Usage: upgrade.php RELEASED-TREE, which has been built
 */

declare(strict_types=1);

use RustPool\Testing\{Account, Certificates, Fpm, Manual, Process, Server, Worker};

require __DIR__ . '/support/bootstrap.php';

$tree = realpath($argv[1]);
$released = "$tree/modules/rustpool.so";
$ini = temp_dir() . '/php.ini';
file_put_contents($ini, str_replace(getenv('RUSTPOOL_LIBRARY'), $released, file_get_contents(php_ini_loaded_file())));
$builds = ['old' => ['PHPRC' => $ini], 'new' => []];
$server = Server::launch(...Certificates::make())->share();
$account = $server->account();
$options = ['host_max' => 3, 'timeout' => 30, 'name' => 'shop'];
$maps = (new Worker($account, 1, [], env: $builds['old']))->run('file_get_contents("/proc/self/maps")');
contains($maps, $released);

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

$code = '$options = json_decode(getenv("OPTIONS"), true) + ["multiplex" => (bool) $_GET["multiplex"]];
    $pdo = (new RustPool(getenv("DSN"), 1, $options))->get();
    $sql = "SELECT id FROM information_schema.processlist WHERE " . getenv("NOT_CLOSING");
    $read = fn () => $pdo->query($sql)->fetchAll(PDO::FETCH_COLUMN);
    preg_match("/^rustpool_acquired_total{pool=.shop.} (\d+)/m", RustPool::metrics(), $found);
    echo count(array_intersect($read(), $read())), " ", getmypid(), " ", $found[1];';
$env = ['DSN' => $account->dsn(), 'OPTIONS' => json_encode($options), 'NOT_CLOSING' => Account::NOT_CLOSING];
$fpms = array_map(fn ($build) => new Fpm(6, $env + $build), $builds);
foreach ([0, 1] as $multiplex) {
    [$clients, $served, $counted, $most] = [[], [], [], 0];
    $send = fn ($build, $client) => $client->send($fpms[$build]->script($code), ['multiplex' => $multiplex]);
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
copy($released, $library = temp_dir() . '/rustpool.so');
file_put_contents($ini, str_replace($released, $library, file_get_contents($ini)));
$fpm = new Fpm(6, $env + $builds['old']);
$script = $fpm->script('$pdo = (new RustPool(getenv("DSN"), 1, json_decode(getenv("OPTIONS"), true)))->get();
    preg_match("~(\d+) +\S+/rustpool\.so~", file_get_contents("/proc/self/maps"), $inode);
    echo $pdo->query("SELECT SLEEP(0.005)")->fetchColumn(), " from library ", $inode[1];');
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
same(preg_replace('/\d+$/', 'N', array_values(array_unique($responses))), ['0 from library N', '0 from library N']);
same(metric('acquired_total{pool="shop"}'), $before + 1000);
unset($fpm);
echo "Workers of both builds keep to one cap, and all are served, also through a reload\n";

$manual = new Manual($tree);
$manual->runSnippets();
foreach ($manual->pages() as $page) {
    preg_match_all('/\brustpool\.\w+(?=\S* *=)/', implode(snippets('ini', $page)), $names);
    same(array_diff($names[0], array_keys(ini_get_all('rustpool'))), [], "settings of $page that are gone");
}
$runtimes = array_filter(['revolt', 'swoole', 'swow'], fn (string $name) => getenv(strtoupper($name)));
array_map($manual->runExampleOf(...), ['builtin', 'custom', ...$runtimes]);
$held = $account->pool(1, ['name' => 'example'])->get();
contains($manual->runExample('status'), '<tr><td>example<td>' . getmypid() . '<td>in_use<td>');
$metrics = $manual->runExample('metrics');
preg_match_all('/rustpool_\w+/', file_get_contents("$tree/examples/alerts.yml"), $used);
array_map(fn (string $name) => contains($metrics, "\n$name{"), $used[0]);
unset($held, $server);
echo "The release's docs and examples run on this build\n";
foreach (array_diff(['revolt', 'swoole', 'swow'], $runtimes) as $name) {
    echo "Not run: examples/$name.php, which needs ", strtoupper($name), "\n";
}
