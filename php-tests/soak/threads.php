<?php

/**
 * Moves money from 64 of Apache's threads on 4 connections, while those are killed and Apache restarts gracefully.
 * Then checks the books, and that memory is flat. With "sharing", host_max and multiplex are on.
 * Usage: threads.php SEED REQUESTS [sharing]
 */

declare(strict_types=1);

use RustPool\Bench\Series;
use RustPool\Soak\Books;
use RustPool\Testing\{Account, Apache, Server};

require __DIR__ . '/../support/bootstrap.php';

const THREADS = 64;
const MAX = 4;
const RESTARTS = 8;
const KILLS = 100;
/** Between the medians of two tenths of the run. Of 100,000 requests, that is 60 bytes for each. */
const MOST_GROWTH_KIB = 1800;

ini_set('memory_limit', '1G');
[$seed, $requests, $isSharing] = [(int) $argv[1], (int) $argv[2], isset($argv[3])];
$dice = new Random\Randomizer(new Random\Engine\Mt19937($seed));
$server = Server::launch('--max-allowed-packet=1M');
$account = $server->account();
$books = new Books($account);
$apache = new Apache(THREADS, [
    'SHARING' => $isSharing ? '1' : '0',
    'DSN' => $account->dsn(),
    'CARRIER_DSN' => $server->account()->dsn(),
]);
$folder = __DIR__;
$prelude = "require '$folder/../support/bootstrap.php';"
    . '$teller = new RustPool\Soak\Teller(' . var_export(!$isSharing, true) . ', ' . MAX . ', ["timeout" => 30]);';
$script = $apache->script($prelude . '$token = $_GET["token"];
    echo json_encode(match (crc32("how $token") % 100) {
        0 => $teller->crash($token),
        1, 2 => $teller->transferBoth($token),
        default => [$token => $teller->transfer($token)],
    });');

// The restarts come in the first part, so that one process serves all of the rest.
$restartsEvery = intdiv($requests * 4, 10 * RESTARTS);
[$sent, $restarts, $kills, $outcomes, $footprints] = [0, 0, 0, [], []];
$strike = function () use ($requests, $restartsEvery, $apache, $account, $dice, &$sent, &$restarts, &$kills) {
    if ($restarts < RESTARTS && $sent >= ($restarts + 1) * $restartsEvery) {
        $restarts++;
        $apache->restartGracefully();
    }
    $ids = $sent % intdiv($requests, KILLS) === 0 ? $account->connections() : [];
    if ($ids) {
        $kills++;
        attempt(fn () => $account->admin()->exec('KILL ' . $ids[$dice->getInt(0, count($ids) - 1)]));
    }
};
$look = function () use ($apache, $account, $isSharing) {
    // The list is not read in one instant, so it is read twice.
    $read = fn () => $account->connections(Account::NOT_CLOSING);
    $open = count(array_intersect($read(), $read()));
    same($open <= MAX * ($isSharing ? 1 : max(1, count($apache->workers()))) + 1, true, "$open connections");
};
$next = function () use ($seed, $requests, $strike, $look, $apache, &$sent, &$footprints) {
    if ($sent === $requests) {
        return null;
    }
    $sent++;
    $strike();
    $sent % 100 || $look();
    if ($sent % 100 === 0 && $sent > 0.6 * $requests) {
        [$process] = $apache->workers();
        $footprints[$process][] = footprint($process)['memory'];
    }
    return ['token' => "$seed-$sent"];
};
$apache->load($script, THREADS, $next, function (?string $response, array $query) use ($apache, &$outcomes) {
    $told = json_decode((string) $response, true) ?? throw new AssertionError("Apache: $response" . $apache->log());
    foreach ($told as $token => $it) {
        same(preg_replace('/-[ab]$/', '', $token), $query['token'], 'token');
        $outcomes[$token] = $it;
    }
});

same(preg_match('/exit signal|panicked|did not exit/', $apache->log()), 0, $apache->log());
same($apache->run($prelude . 'echo $teller->countSlots();'), (string) MAX, 'slots');
$books->check($outcomes);
$counts = array_count_values($outcomes);
same($counts['committed'] > 0.9 * $requests, true, json_encode($counts));
same(count($footprints), 1, 'processes that were measured');
$quarters = array_chunk(current($footprints), intdiv(count(current($footprints)), 4));
[$before, $after] = [Series::quantile($quarters[0], 0.5), Series::quantile($quarters[3], 0.5)];
same($after - $before < MOST_GROWTH_KIB, true, "memory has grown from $before to $after KiB");
printf(
    "Threads%s passed with seed %d: %d requests, %d restarts, %d kills, memory from %d to %d KiB over 30%% of them\n",
    ...[$isSharing ? ' with sharing' : '', $seed, $sent, $restarts, $kills, $before, $after],
);
echo 'Transfers: ', json_encode($counts), "\n";
