--TEST--
When no thread can be started, the constructor throws and prints nothing
--FILE--
<?php

use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

// ulimit -u does not bind root. A stack that is too large to be mapped fails the same call for every user.
$code = 'echo attempt(fn () => new RustPool(getenv("DSN"), 1))->getMessage();';
$env = ['DSN' => account()->dsn(), 'RUST_MIN_STACK' => (string) (1 << 60)];
$output = Process::output(Process::php($code), $env);
contains($output, 'cannot start the housekeeper: no thread can be created');
lacks($output, "\n");
echo 'ok';
?>
--EXPECT--
ok
