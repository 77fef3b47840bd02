<?php

/**
 * Moves money from FPM workers and coroutines while faults strike, then checks the books.
 * With "sharing", all share a few connections under host_max and multiplex, and the faults strike workers.
 * "cleaned-tls" is that over TLS, while a cleaner also removes or empties shared files.
 * The seed fixes the transfers and the order of the faults. Usage: run.php SEED SECONDS [sharing|cleaned-tls]
 */

declare(strict_types=1);

use RustPool\Soak\{Books, Reaper, Teller};
use RustPool\Testing\{Certificates, Fpm, Process, Relay, Runtime, Server};

require __DIR__ . '/../support/bootstrap.php';

[$seed, $seconds, $isSharing] = [(int) $argv[1], (int) $argv[2], isset($argv[3])];
$isCleanedTls = ($argv[3] ?? '') === 'cleaned-tls';
$workerCount = $isSharing ? 12 : 4;
$dice = new Random\Randomizer(new Random\Engine\Mt19937($seed));
$server = Server::launch('--max-allowed-packet=1M', ...Certificates::make());
$account = $server->account($isCleanedTls ? 'REQUIRE SSL' : '');
$books = new Books($account);
$sql = $books->query(...);
$relay = new Relay($server->port);
$port = $isSharing ? $server->port : $relay->port;
$env = [
    'SHARING' => $isSharing ? '1' : '0',
    'DSN' => $account->dsn($port) . ($isCleanedTls ? ';ssl_mode=verify_ca;ssl_ca=' . Certificates::path('ca.pem') : ''),
    // Not by TCP, or its sockets would count against the teller's $max.
    'CARRIER_DSN' => $server->account()->dsn(host: 'localhost') . ";unix_socket={$server->socket()}",
    'RELAY_PORT' => "$port",
];

$during = fn (string $start, string $end) => fn () => [$sql($start), $relay->reset(), usleep(300000), $sql($end)];
$faults = [
    'KILL' => fn () => array_map(
        fn ($id) => attempt(fn () => $sql("KILL $id")),
        array_slice($account->connections(), -4),
    ),
    'kill -9' => fn () => [$server->kill(), $server->start()],
    'silence' => fn () => [$relay->goSilent(), usleep(700000), $relay->heal()],
    'reset' => $relay->reset(...),
    'cut' => $relay->cutNextReply(...),
    '1040' => $during('SET GLOBAL max_connections = 10', 'SET GLOBAL max_connections = 400'),
    '1226' => $during(...array_map(fn ($n) => "ALTER USER $account->name WITH MAX_USER_CONNECTIONS $n", [2, 0])),
    '1290' => $during('SET GLOBAL read_only = 1', 'SET GLOBAL read_only = 0'),
    '1461' => $during('SET GLOBAL max_prepared_stmt_count = 2', 'SET GLOBAL max_prepared_stmt_count = 9999'),
];

$stopFile = temp_dir() . '/stop';
$runners = [];
foreach (['custom', ...array_filter(['revolt', 'swoole', 'swow'], fn ($name) => getenv(strtoupper($name)))] as $name) {
    $flags = Process::iniFlags(Runtime::ini($name));
    $command = [PHP_BINARY, ...$flags, __DIR__ . '/coroutines.php', "$seed-$name", $stopFile];
    $runners[$name] = new Process($command, null, $env + ['RUSTPOOL_RUNTIME' => $name]);
}
$fpm = new Fpm($workerCount, $env);
$prelude = 'require "' . __DIR__ . '/../support/bootstrap.php";
    $teller = new RustPool\Soak\Teller(getmypid() % 2 === 0);';
$script = $fpm->script(
    $prelude
    . '$token = $_GET["token"];
    echo json_encode(crc32($token) % 4 ? [$token => $teller->transfer($token)] : $teller->transferBoth($token));',
);
$workers = $fpm->workers();
$reaper = new Reaper($fpm, $account, $dice);
if ($isSharing) {
    $faults = ['KILL' => $faults['KILL'], 'kill' => $reaper->kill(...), 'stop' => $reaper->stop(...)];
}
if ($isCleanedTls) {
    $faults['clean'] = $reaper->clean(...);
}

[$outcomes, $struck, $queue, $requests] = [[], [], [], 0];
[$end, $nextFault] = [microtime(true) + $seconds, microtime(true) + 0.5];
$fpm->load(
    $script,
    $workerCount,
    function () use ($seed, $dice, $faults, $end, $isSharing, $reaper, &$nextFault, &$struck, &$queue, &$requests) {
        $isSharing && $reaper->checkCap();
        if (microtime(true) > $nextFault && microtime(true) < $end) {
            $queue = $queue ?: $dice->shuffleArray(array_keys($faults));
            $faults[$struck[] = array_pop($queue)]();
            $nextFault = microtime(true) + ($dice->getInt(300, 1500) / ($isSharing ? 3000 : 1000));
        }
        return microtime(true) < $end ? ['token' => "$seed-fpm-" . $requests++] : null;
    },
    function (?string $response, array $query) use ($reaper, &$outcomes) {
        if ($response === null && $reaper->explainsLoss()) {
            return;
        }
        $told = json_decode((string) $response, true) ?? throw new AssertionError("FPM said: $response");
        foreach ($told as $token => $it) {
            same(preg_replace('/-[ab]$/', '', $token), $query['token'], 'token');
            $outcomes[$token] = $it;
        }
    },
);
touch($stopFile);
$isSharing && $reaper->awaitOneCap();

foreach ($runners as $name => $runner) {
    $theirs = json_decode($line = $runner->readLine(), true) ?? throw new AssertionError(
        "$name said: $line" . $runner->readLine(),
    );
    same(in_array('committed', $theirs), true, $name);
    $outcomes += $theirs;
}
array_map(fn ($runner) => same($runner->ask(''), (string) Teller::MAX, 'slots'), $runners);
becomes(fn () => count($fpm->workers()), $workerCount);
same(array_diff($workers, $fpm->workers(), $reaper->killed), [], 'workers that died by themselves');
same(preg_match('/signal (?!9 )/', $fpm->log()), 0, $fpm->log());
$clients = array_map($fpm->connect(...), $workers);
$slots = array_map(fn ($client) => $client->request($fpm->script($prelude . 'echo $teller->countSlots();')), $clients);
same($slots, array_fill(0, $workerCount, (string) Teller::MAX), 'slots');

$books->check($outcomes);
$counts = array_count_values($outcomes);
same(count($counts), 3, 'kinds of outcome');
if ($isCleanedTls) {
    // The cleaner has taken the pool's own counters. With no moves there would be several logins for each transfer.
    $logins = server_status($account->admin(), 'Ssl_accepts');
    same($logins < count($outcomes) / 2, true, "$logins logins");
    echo "Sharing over TLS, with a cleaner: $logins logins, $reaper->looks looks at the cap\n";
} elseif ($isSharing) {
    [$logins, $moves] = [metric('created_total{pool="soak"}'), metric('hand_overs_total{pool="soak"}')];
    same($moves > $logins, true, 'more hand-overs than logins');
    echo "Sharing: $moves hand-overs, $logins logins, $reaper->looks looks at the cap\n";
}
echo "Soak passed with seed $seed, on FPM and ", implode(', ', array_keys($runners)), "\n";
echo 'Transfers: ', json_encode($counts), "\nFaults: ", json_encode(array_count_values($struck)), "\n";
