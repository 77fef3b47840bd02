<?php

/**
 * Runs PHP's own tests of mysqli under the takeover, and those that fail again without it.
 * Usage: php-src.php [--valgrind] [TEST...]
 */

declare(strict_types=1);

use RustPool\Testing\{Process, Server};

require __DIR__ . '/support/bootstrap.php';

/** They aim at other or default hosts, or need PAM. */
const LEFT_OUT = [
    'bug67563', 'bug73462', 'mysqli_auth_pam', 'mysqli_connect', 'mysqli_connect_oo', 'mysqli_connect_oo_defaults',
    'mysqli_connect_port', 'mysqli_incomplete_initialization', 'mysqli_real_connect', 'mysqli_real_connect_pconn',
];

/** Patterns of those that pass only without the takeover, with the reason. */
const EXCEPTIONS = [
    'ghsa-*' => "Its fake server expects mysqlnd's own login, byte for byte.",
    'protocol_*_row_fetch_data' => "Its fake server expects mysqlnd's own login, byte for byte.",
    'gh8978' => "It expects mysqlnd's words for a missing CA file. Ours name the cause.",
    'mysqli_connect_twice' => 'It expects a second connect to have another thread id. The connection is reused.',
    'mysqli_pconn_conn_multiple' => 'It expects a second connect to have another thread id. The connection is reused.',
    'mysqli_fork' => "It expects a child's exit to close the parent's link. A child never touches that.",
    'mysqli_get_client_stats' => "It expects a connect to count a login's bytes and packets. There is no login.",
];

$version = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;
$archive = glob(downloads() . "/php{$version}_*.orig.tar.xz")[0] ?? throw new RuntimeException('Run this with make');
$root = temp_dir();
Process::output(['tar', '-xf', $archive, '-C', $root, '--strip-components=1', '--wildcards', '*/ext/mysqli/tests']);
$folder = "$root/ext/mysqli/tests";
$name = fn (string $path) => substr($path, strlen("$folder/"), -strlen('.phpt'));
$tests = array_map($name, [...glob("$folder/*.phpt"), ...glob("$folder/*/*.phpt")]);
$chosen = array_diff(array_slice($argv, 1), ['--valgrind']);
$tests = array_diff($chosen ? array_intersect($tests, $chosen) : $tests, LEFT_OUT);

/** Gives each test's verdict. They share their tables, so each job has a server of its own. */
$run = function (array $tests, bool $isPooled) use ($folder, $name, $argv): array {
    $jobs = [];
    foreach (array_chunk($tests, (int) ceil(count($tests) / 2)) as $own) {
        $server = Server::launch();
        $server->admin()->exec("CREATE DATABASE test; CREATE USER tester@'%' IDENTIFIED BY 'tester';
            GRANT ALL ON *.* TO tester@'%' WITH GRANT OPTION");
        $ini = ['rustpool.takeover' => (int) $isPooled, 'mysqli.default_port' => $server->port];
        $env = [
            'MYSQL_TEST_PORT' => "$server->port", 'MYSQL_TEST_SOCKET' => $server->socket(), 'NO_INTERACTION' => '1',
            'MYSQL_TEST_USER' => 'tester', 'MYSQL_TEST_PASSWD' => 'tester',
        ];
        $results = temp_dir() . '/results';
        $command = [
            ...phpt_runner(in_array('--valgrind', $argv)), '-W', $results, '-g', 'FAIL,BORK,LEAK',
            ...Process::iniFlags($ini + ['mysqli.default_socket' => $server->socket()]),
            ...array_map(fn (string $test) => "$folder/$test.phpt", $own),
        ];
        $jobs[] = [new Process($command, "$results.log", $env), $results, $server];
    }
    $verdicts = [];
    foreach ($jobs as [$process, $results]) {
        $process->wait();
        foreach (file($results, FILE_IGNORE_NEW_LINES) as $line) {
            [$verdict, $path] = explode("\t", $line);
            $verdicts[$name($path)] = $verdict;
        }
    }
    same(array_diff($tests, array_keys($verdicts)), [], 'tests without a verdict');
    return $verdicts;
};

$pooled = $run($tests, true);
$others = array_diff($pooled, ['PASSED']);
$read = fn (string $test) => @file_get_contents("$folder/$test.diff") . @file_get_contents("$folder/$test.mem");
$differences = array_map($read, array_combine(array_keys($others), array_keys($others)));
$stock = $others ? $run(array_keys($others), false) : [];
$worse = array_keys($stock, 'PASSED');

$hasFailed = false;
foreach ($worse as $test) {
    $reasons = array_filter(EXCEPTIONS, fn (string $pattern) => fnmatch($pattern, $test), ARRAY_FILTER_USE_KEY);
    echo "$test: ", reset($reasons) ?: "$pooled[$test] under the takeover\n$differences[$test]", "\n";
    $hasFailed = $hasFailed || !$reasons;
}
$passed = count($pooled) - count($others);
printf(
    "PHP %s: %d passed under the takeover, %d only without it, and %d in neither way\n",
    PHP_VERSION,
    $passed,
    count($worse),
    count($others) - count($worse),
);
exit((int) ($hasFailed || $passed === 0));
