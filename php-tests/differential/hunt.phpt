--TEST--
Generated programs of several borrowers get what pdo_mysql gives them
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Hunt\{Hunt, Kind};

require __DIR__ . '/../support/bootstrap.php';

$count = getenv('RUSTPOOL_VALGRIND') ? 60 : 1000;
echo (new Hunt(account(), Kind::Default))->search(1, $count);
echo (new Hunt(account(), Kind::Auto))->search(1, $count);
$seed = (new Hunt(account(), Kind::Control))->firstDifferingSeed(1, 1000);
same(is_int($seed), true, "the hunt sees the state that 'auto' leaves");
echo 'ok';
?>
--EXPECT--
ok
