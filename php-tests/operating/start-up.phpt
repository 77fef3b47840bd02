--TEST--
A bad setting is reported when PHP starts, by name and with what is allowed
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$start = function (string $lines): array {
    file_put_contents(($dir = temp_dir()) . '/more.ini', $lines);
    $output = Process::output([PHP_BINARY, '-dlog_errors=0', '-r', 'echo "ran";'], ['PHP_INI_SCAN_DIR' => $dir]);
    same([substr($output, -3), str_contains($output, 'secret')], ['ran', false]);
    preg_match_all('/^Warning: PHP Startup: (.*) in Unknown/m', $output, $found);
    return $found[1];
};
$cases = [
    'takeover = maybe' => 'takeover must be true or false',
    'max = 0' => 'max must be a whole number from 1 to 10000. Connections that need it will fail',
    'idle_pools = 1.5' => 'idle_pools must be a whole number from 1 to 10000, or off',
    'slow_after = 500ms' => 'slow_after must be a number of seconds, 0.001 or more',
    'reset = never' => "reset must be 'auto' or 'always'",
    'host_max = -1' => 'host_max must be a whole number',
    'min_idle = 33' => 'min_idle must not be above rustpool.max (32)',
    'max[] = 4' => 'max must be one value, not a list',
    'name[] = secret' => 'name must be one value, not a list',
    'hostmax = 4' => 'hostmax is not a setting; after "rustpool." come takeover, mysqli, max,',
    'Takeover = 1' => 'Takeover is not a setting',
    'password = secret' => 'password is not a setting',
];
foreach ($cases as $line => $part) {
    same(count($warnings = $start("rustpool.$line")), 1, $line);
    contains($warnings[0], "rustpool.$part");
}
$command = [PHP_BINARY, '-drustpool.shared_dir=' . __FILE__, '-derror_log=' . $log = temp_dir() . '/log', '-r', ';'];
same(Process::output($command), '');
contains(file_get_contents($log), 'RustPool: rustpool.shared_dir must be a directory that exists');
$lines = array_map(fn ($name) => "$name = \"\xff\"", array_keys(ini_get_all('rustpool')));
same(count($start(implode("\n", $lines))), count($lines) - 2, 'all but init and shared_dir');
$good = ['takeover = On', 'idle_pools = off', 'keepalive = none', 'timeout = " 2.5 "', 'reset = ALWAYS', 'min_idle ='];
same($start('rustpool.' . implode("\nrustpool.", $good)), []);

file_put_contents(($dir = temp_dir()) . '/more.ini', "rustpool.init[] = 'SET @a = 1'\nrustpool.init[] = 'SET @b = 2'");
$command = Process::php('echo one(new PDO(getenv("DSN")), "SELECT @a + @b");', ['rustpool.takeover' => 1]);
same(Process::output($command, ['PHP_INI_SCAN_DIR' => $dir, 'DSN' => account()->dsn()]), '3');
echo 'ok';
?>
--EXPECT--
ok
