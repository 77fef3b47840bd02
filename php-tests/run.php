<?php

/**
 * Starts a server and runs the phpt files against it, those in coroutines/ once for each runtime.
 * Usage: run.php [--valgrind] PATH...
 */

declare(strict_types=1);

use RustPool\Testing\{Certificates, Process, Runtime, Server};

require __DIR__ . '/support/bootstrap.php';

$paths = array_map('realpath', array_diff(array_slice($argv, 1), ['--valgrind']));
$flags = ['-q', '--show-diff', '--no-progress', '--no-color', '--set-timeout', getenv('TEST_TIMEOUT') ?: '300'];
if (in_array('--valgrind', $argv)) {
    $flags = [...$flags, '-m', '-d', 'pcre.jit=0', '--set-timeout', '1200'];
    putenv(
        'VALGRIND_OPTS=--suppressions='
        . __DIR__
        . '/valgrind.supp --leak-check=full --num-callers=40'
        . ' --show-leak-kinds=definite --keep-debuginfo=yes --child-silent-after-fork=yes --max-stackframe=200000'
        . ' --trace-children-skip=*/setpriv',
    );
    putenv('RUSTPOOL_VALGRIND=1');
}
$config = fn (string $flag) => trim(Process::output([getenv('PHP_CONFIG'), $flag]));
[$stockRunner] = [
    ...glob($config('--extension-dir') . '/build/run-tests.php'),
    ...glob(PHP_PREFIX . '/lib/php/build/run-tests.php'),
];
// It runs some tests again after a failure, and then does not show what went wrong the first time.
$runner = sandbox() . '/run-tests.php';
file_put_contents($runner, str_replace('goto retry;', '', file_get_contents($stockRunner)));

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
        PHP_BINARY,
        $runner,
        '-p',
        PHP_BINARY,
        // More than the cores, as many tests mostly wait.
        '-j3',
        '-W',
        $results,
        '-g',
        'FAIL,BORK,WARN,LEAK,SKIP',
        ...$flags,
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
