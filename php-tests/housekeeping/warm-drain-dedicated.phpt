--TEST--
warm(), drain() and dedicated()
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$pool = $account->pool(5, ['init' => ['SET @mark = 7'], PDO::ATTR_STRINGIFY_FETCHES => true]);
$pool->warm();
same(count($account->connections()), 3);
$pool->warm(2);
$pool->warm(99);
same(count($account->connections()), 5);

$pdo = $pool->get();
$id = id($pdo);
$pool->drain();
eventually(fn () => $account->connections() === [$id]);
same(id($pdo), $id);
$pool->put($pdo);
eventually(fn () => !$account->connections());

$held = array_map(fn () => $pool->get(0), range(1, 5));
$dedicated = $pool->dedicated();
same([one($dedicated, 'SELECT @mark'), count($account->connections())], ['7', 6]);
stats_become($pool, ['open' => 5, 'in_use' => 5]);
$id = id($dedicated);
unset($dedicated);
eventually(fn () => !in_array($id, $account->connections()));
echo 'ok';
?>
--EXPECT--
ok
