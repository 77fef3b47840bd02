--TEST--
promtool accepts the endpoint's text, and the alert rules pass their tests
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$pool = account()->pool(1, ['name' => "odd \"name\"\\\n{}"]);
$pool->put($pool->get());
file_put_contents(
    $file = temp_dir() . '/metrics',
    Process::output([PHP_BINARY, __DIR__ . '/../../examples/metrics.php']),
);
$text = file_get_contents($file);
contains($text, 'rustpool_acquired_total{pool="odd \"name\"\\\\\n{}"} ');
same(Process::run(['sh', '-c', 'promtool check metrics <"$0"', $file]), [0, '']);

preg_match_all('/rustpool_\w+/', file_get_contents(__DIR__ . '/../../examples/alerts.yml'), $used);
array_map(fn ($name) => contains($text, "\n$name{"), $used[0]);
contains(Process::output(['promtool', 'test', 'rules', __DIR__ . '/alerts-test.yml']), 'SUCCESS');
echo 'ok';
?>
--EXPECT--
ok
