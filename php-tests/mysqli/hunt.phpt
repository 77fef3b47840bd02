--TEST--
Generated programs of mysqli and PDO borrowers get what the stock drivers give them
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
needs('pdo_mysql');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\Hunt\{Hunt, Kind};

require __DIR__ . '/../support/bootstrap.php';

$count = getenv('RUSTPOOL_VALGRIND') ? 60 : 400;
echo (new Hunt(account(), Kind::Mysqli))->search(1, $count);
echo (new Hunt(account(), Kind::MysqliInterleaved))->search(1, $count);
echo 'ok';
?>
--EXPECT--
ok
