--TEST--
A timeout names a holder that is inside its password's closure
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$options = ['host_max' => 1, 'timeout' => 0.2, 'name' => $account->name];
$holder = new Worker($account, 1, $options);
$holder->start('(new RustPool(getenv("DSN"), 1, ["host_max" => 1, "name" => "slow", "password" => function () {
    echo "inside\n";
    sleep(100);
}]))->get()');
same($holder->process->readLine(), 'inside');
$get = $account->pool(1, $options)->get(...);
$error = throws(RustPool\TimeoutException::class, "pid {$holder->process->pid} at ", $get);
contains($error->getMessage(), '(connecting)');
echo 'ok';
?>
--EXPECT--
ok
