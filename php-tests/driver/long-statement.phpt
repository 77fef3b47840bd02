--TEST--
Reading a statement of many tokens takes memory near its size
--SKIPIF--
<?php getenv('RUSTPOOL_VALGRIND') && exit('skip valgrind has its own allocator'); ?>
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

function peak_bytes(): int
{
    preg_match('/VmHWM:\s+(\d+)/', file_get_contents('/proc/self/status'), $found);
    return 1024 * (int) $found[1];
}

$pdo = account()->pool(1, ['multiplex' => true])->get();
// The server stops at the syntax error, and so has little to do.
$sql = 'SET @a=,' . str_repeat('@a=1,', 1_000_000) . '@a=1';
$before = peak_bytes();
throws(PDOException::class, '1064', fn () => $pdo->exec($sql));
$growth = peak_bytes() - $before;
same($growth < 4 * strlen($sql), true, "$growth bytes");
echo 'ok';
?>
--EXPECT--
ok
