--TEST--
The runtime's example runs
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Process, Runtime};

require __DIR__ . '/../support/bootstrap.php';

$name = Runtime::name();
$ini = $name === 'revolt' ? ['auto_prepend_file' => __DIR__ . '/../support/revolt.php'] : Runtime::ini($name);
$script = ['builtin' => 'parallel', 'custom' => 'scheduler'][$name] ?? $name;
$output = Process::output([PHP_BINARY, ...Process::iniFlags($ini), __DIR__ . "/../../examples/$script.php"], [
    'DSN' => account()->dsn(),
]);
same(preg_match_all('/^task \d: connection (\d+)$/m', $output, $found), 8, $output);
same(count(array_unique($found[1])), 4);
echo 'ok';
?>
--EXPECT--
ok
