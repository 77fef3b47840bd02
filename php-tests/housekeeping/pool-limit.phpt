--TEST--
Past 1,024 pools the unused ones are evicted, and with all in use the next is refused
--INI--
rustpool.shared_dir=${RUSTPOOL_SANDBOX}/crowded
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$make = fn (int $n) => new RustPool("mysql:host=127.0.0.1;dbname=d$n", 1, ['name' => 'never connects']);
foreach (range(1, 3000) as $n) {
    $make($n);
}
$kept = array_map($make, range(1, 1024));
throws(PDOException::class, 'already has 1024 pools', fn () => $make(0));
array_pop($kept);
eventually(fn () => attempt(fn () => $make(0)) instanceof RustPool);
same(footprint()['threads'], 2);
echo 'ok';
?>
--EXPECT--
ok
