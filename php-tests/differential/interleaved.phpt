--TEST--
Multiplexed PDOs that take turns on one connection get what pdo_mysql gives them
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Hunt\Hunt;

require __DIR__ . '/../support/bootstrap.php';

echo (new Hunt(account(), true))->search(1, getenv('RUSTPOOL_VALGRIND') ? 60 : 1000);
echo 'ok';
?>
--EXPECT--
ok
