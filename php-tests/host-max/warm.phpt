--TEST--
warm() takes only free room under host_max
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$options = ['host_max' => 4, 'timeout' => 30];
[$holder, $pool] = [new Worker($account, 10, $options), $account->pool(10, $options)];
$theirs = $holder->run('[id($held = $pool->get()), id($idle = $pool->get()), id($pool->get()), $idle = null]');
$pool->warm();
stats_become($pool, ['idle' => 1, 'created' => 1]);
$all = $account->connections();
same([count($all), array_diff(array_filter($theirs), $all)], [4, []]);

$late = new Worker($account, 10, $options);
same($late->run('[$pool->warm(), $pool->stats()["idle"]][1]'), 0);
same($account->connections(), $all);
same(in_array($late->run('id($pool->get())'), $all), true);
echo 'ok';
?>
--EXPECT--
ok
