--TEST--
Descriptors above 1,024 work
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
Runtime::run(Runtime::pause(...));
$limit = posix_getrlimit()['hard openfiles'];
posix_setrlimit(POSIX_RLIMIT_NOFILE, min(4096, (int) $limit ?: 4096), (int) $limit ?: POSIX_RLIMIT_INFINITY);
$files = array_map(fn () => fopen(__FILE__, 'r'), range(0, 1100));
$pool = $account->pool(2);
$task = fn () => $pool->with(fn ($pdo) => one($pdo, 'SELECT SLEEP(0.01) + 1'));
same(Runtime::run($task, $task, $task), [1, 1, 1]);
same(one($pool->get(), 'SELECT 2'), 2);
echo 'ok';
?>
--EXPECT--
ok
