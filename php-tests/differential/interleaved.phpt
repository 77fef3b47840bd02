--TEST--
Multiplexed PDOs that take turns on one connection get what pdo_mysql gives them
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Hunt\{Hunt, Kind};

require __DIR__ . '/../support/bootstrap.php';

echo (new Hunt(account(), Kind::Interleaved))->search(1, getenv('RUSTPOOL_VALGRIND') ? 60 : 1000);
echo 'ok';
?>
--EXPECT--
ok
