--TEST--
Others keep running while one connects to a silent server, waits for a slot, or sends
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Certificates, Relay, Runtime};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
[$listener, $port] = silent_listener();
$relay = new Relay($account->server->port);
$stall = function (string $transport) use ($account, $relay) {
    $pdo = (new RustPool($account->dsn($relay->port) . $transport, 1, ['read_timeout' => 0.2]))->get();
    return fn () => $pdo->exec('DO "' . str_repeat('x', 15 << 20) . '"');
};
$full = $account->pool(1);
$held = $full->get();
$secure = (new RustPool($account->dsn(host: 'localhost') . ';ssl_ca=' . Certificates::path('ca.pem')));
$waits = [
    'Connection timed out' => (new RustPool($account->dsn($port), 1, ['connect_timeout' => 0.2]))->get(...),
    'no connection within' => fn () => $full->get(0.2),
    'No reply' => $stall(''),
    'read_timeout' => $stall(';ssl_mode=required'),
    'Unknown column' => fn () => $secure->get()->exec('DO SLEEP(0.2); DO nope'),
];
$relay->freeze();
foreach ($waits as $message => $wait) {
    [$ticks, $during] = [0, null];
    Runtime::run(function () use ($wait, $message, &$ticks, &$during) {
        $before = $ticks;
        throws(PDOException::class, $message, $wait);
        $during = $ticks - $before;
    }, function () use (&$ticks, &$during) {
        Runtime::until(function () use (&$ticks, &$during) {
            return ++$ticks && $during !== null;
        });
    });
    same($during > 0, true, $message);
}
echo 'ok';
?>
--EXPECT--
ok
