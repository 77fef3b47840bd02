--TEST--
A connection that the server timed out after its ping is not lent
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$pool = $account->pool(1, ['init' => ['SET wait_timeout = 1']]);
$first = $pool->with(id(...));
eventually(fn () => !$account->connections());
same($pool->with(id(...)) > $first, true);
stats_become($pool, ['open' => 1, 'broken' => 1]);
echo 'ok';
?>
--EXPECT--
ok
