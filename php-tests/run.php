<?php

/**
 * Starts a server and runs the phpt files against it, those in coroutines/ once for each runtime.
 * Usage: run.php [--valgrind] PATH...
 */

declare(strict_types=1);

use RustPool\Testing\{Certificates, Process, Runtime, Server};

require __DIR__ . '/support/bootstrap.php';

$paths = array_map('realpath', array_diff(array_slice($argv, 1), ['--valgrind']));
$runner = phpt_runner(in_array('--valgrind', $argv));

// For the tests whose thousands of pools would slow down all others' metrics.
mkdir(sandbox() . '/crowded');
$server = Server::launch(...Certificates::make())->share();
echo 'PHP ', PHP_VERSION, ', server ', one($server->admin(), 'SELECT VERSION()'), "\n";

$scenarios = __DIR__ . '/coroutines';
$chosen = array_map(fn ($path) => str_starts_with($scenarios, $path) ? $scenarios : $path, $paths);
$chosen = array_filter($chosen, fn ($path) => str_starts_with($path, $scenarios));
// The other runtimes' own leaks and stack switches would drown ours.
$others = getenv('RUSTPOOL_VALGRIND') ? ['custom'] : ['custom', 'revolt', 'swoole', 'swow'];
$runs = ['builtin' => $paths] + ($chosen ? array_fill_keys($others, $chosen) : []);

$failed = false;
foreach ($runs as $runtime => $tests) {
    $results = temp_dir() . '/results';
    $command = [
        ...$runner,
        // More than the cores, as many tests mostly wait.
        '-j3',
        '-W',
        $results,
        '-g',
        'FAIL,BORK,WARN,LEAK,SKIP',
        ...Process::iniFlags(Runtime::ini($runtime)),
        ...$tests,
    ];
    [$status, $output] = Process::run($command, ['RUSTPOOL_RUNTIME' => $runtime, 'NO_INTERACTION' => '1']);
    $verdicts = array_count_values(array_map(fn ($line) => strtok($line, "\t"), file($results)));
    [$passed, $skipped] = [$verdicts['PASSED'] ?? 0, $verdicts['SKIPPED'] ?? 0];
    $wrong = array_sum($verdicts) - $passed - $skipped;
    $failed = $failed || $status !== 0 || $wrong > 0 || !$verdicts;
    preg_match_all('/reason: (.*)/', $output, $reasons);
    $why = $skipped ? ' (' . implode('; ', array_unique($reasons[1])) . ')' : '';
    echo $wrong || $status ? $output : '', "$runtime: $passed passed, $wrong failed, $skipped skipped$why\n";
}
unset($server);
exit((int) $failed);
