<?php

// Runs the benchmarks on a throwaway server. Usage: run.php [WORKLOAD...]

declare(strict_types=1);

use RustPool\Bench\{Applications, AuditSizes, CappedRates, Client, Replicas, Report, Requests, Sharing, Threads};
use RustPool\Testing\{Certificates, Server};

require __DIR__ . '/../php-tests/support/bootstrap.php';
require __DIR__ . '/../php-tests/support/frameworks.php';

ini_set('memory_limit', '2G');
$server = Server::launch(...Certificates::make());
$account = $server->account();
$account->admin()->exec('CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(80), age TINYINT,
    balance DECIMAL(10, 2), score DOUBLE, created DATETIME, bio TEXT)');
$account
    ->admin()
    ->exec(
        'INSERT INTO users '
            . numbers(100000, "n + 1, CONCAT('user ', n + 1), CONCAT('u', n, '@example.com'),
    n % 90, n * 1.25, n / 7e0, '2024-01-01' + INTERVAL n MINUTE, REPEAT('word ', 12)"),
    );
preg_match('/model name\s*: (.*)/', (string) file_get_contents('/proc/cpuinfo'), $cpu);
printf(
    "PHP %s, %s, %d cores of %s\n\n",
    PHP_VERSION,
    one($account->admin(), 'SELECT VERSION()'),
    shell_exec('nproc'),
    $cpu[1] ?? '?',
);

is_dir('dist') || mkdir('dist');
$report = new Report();
[$requests, $client] = [new Requests($account, $report), new Client($account, $report)];
$capped = new CappedRates($account, $report);
$workloads = [
    'targets' => $requests->targets(...),
    'pipeline' => $requests->pipeline(...),
    'parallel' => $requests->parallel(...),
    'floors' => $requests->floors(...),
    'neighbours' => $requests->neighbours(...),
    'wake-ups' => $requests->wakeUps(...),
    'provider' => $requests->provider(...),
    'applications' => (new Applications($account, $report))->all(...),
    'mysqli-applications' => (new Applications($account, $report, 'mysqli'))->ofMysqli(...),
    'host-max' => $requests->hostMax(...),
    'capped' => $capped->elsewhere(...),
    'capped-tls' => $capped->tls(...),
    'capped-cpu' => $capped->computing(...),
    'capped-link' => $capped->link(...),
    'capped-busy' => $capped->neighbours(...),
    'capped-start' => $capped->firstSecond(...),
    'capped-saturated' => $capped->saturated(...),
    'capped-wordpress' => $capped->wordPress(...),
    'audit-cost' => $requests->auditCost(...),
    'audit-sizes' => (new AuditSizes($server, $report))->loopback(...),
    'audit-sizes-link' => (new AuditSizes($server, $report))->link(...),
    'sharing' => (new Sharing($account, $report))->all(...),
    'replicas' => (new Replicas($report))->all(...),
    'threads' => (new Threads($account, $report))->all(...),
    'swoole' => $client->swoole(...),
    'fetch' => $client->fetch(...),
    'mysqli-fetch' => $client->mysqliFetch(...),
    'overhead' => $client->overhead(...),
    'growth' => $client->growth(...),
];
foreach (array_slice($argv, 1) ?: array_keys($workloads) as $name) {
    ($workloads[$name] ?? throw new ValueError(
        "No workload $name; there are " . implode(', ', array_keys($workloads)),
    ))();
}
file_put_contents('dist/benchmarks.svg', $report->chart());
echo "\nThe chart is in dist/benchmarks.svg\n";
