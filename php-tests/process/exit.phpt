--TEST--
At exit connections say goodbye, and a silent server holds nothing up
--FILE--
<?php
use RustPool\Testing\{Process, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$code = '$pool = new RustPool(getenv("DSN"), 3, ["connect_timeout" => null]);
    $pool->warm(3);
    $open = $pool->get();
    $open->beginTransaction();
    echo "ready\n";
    fgets(STDIN);';
foreach (['pi', $relay->goSilent(...)] as $round => $fault) {
    $child = new Process(Process::php($code), null, ['DSN' => $account->dsn($relay->port)]);
    same($child->readLine(), 'ready');
    $fault();
    same([$child->ask('go'), $child->wait()], ['', 0]);
    $round === 0 && same(count(array_keys($relay->commands(), 'quit')), 3);
}
echo 'ok';
?>
--EXPECT--
ok
