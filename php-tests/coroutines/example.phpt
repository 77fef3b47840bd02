--TEST--
The runtime's example runs
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Manual, Runtime};

require __DIR__ . '/../support/bootstrap.php';

(new Manual())->runExampleOf(Runtime::name());
echo 'ok';
?>
--EXPECT--
ok
