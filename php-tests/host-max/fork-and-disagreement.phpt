--TEST--
A forked child inherits no place, and processes that disagree keep to the largest cap
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$parent = new Worker($account, 1, ['host_max' => 1, 'timeout' => 0.3]);
$parent->run('id($held = $pool->get(30))');
$inChild = '($child = pcntl_fork())
    ?: [print(json_encode(attempt($pool->get(...))->getMessage()) . "\n"), sleep(60), exit]';
$answers = [$parent->run($inChild), $parent->result()];
[$child, $message] = is_int($answers[0]) ? $answers : array_reverse($answers);
contains($message, 'places of host_max taken');
unset($parent);
$small = $account->pool(5, ['host_max' => 1, 'timeout' => 30]);
$held = [$small->get()];
same(posix_kill($child, SIGKILL), true, 'the child outlived its parent');

$large = $account->pool(5, ['host_max' => 3, 'timeout' => 30]);
array_push($held, $large->get(), $large->get());
throws(RustPool\TimeoutException::class, 'host_max', fn () => $large->get(0.2));
throws(RustPool\TimeoutException::class, 'host_max', fn () => $small->get(0.2));
same(count($account->connections()), 3);
echo 'ok';
?>
--EXPECT--
ok
