--TEST--
With the audit on, generated programs still get what the stock drivers give them
--CONFLICTS--
audit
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
use RustPool\Testing\Audit;
use RustPool\Testing\Hunt\{Hunt, Kind};

require __DIR__ . '/../support/bootstrap.php';

$count = getenv('RUSTPOOL_VALGRIND') ? 30 : 200;
foreach ([Kind::Default, Kind::Mysqli, Kind::MysqliInterleaved] as $kind) {
    Audit::clear();
    echo (new Hunt(account(), $kind, ['audit' => true]))->search(5001, $count);
    contains(Audit::section('What would pin'), 'a transaction');
}
echo 'ok';
?>
--EXPECT--
ok
