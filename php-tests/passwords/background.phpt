--TEST--
Background work uses the last password that worked, and never one that the server has refused
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$admin = $server->admin();
$refusals = fn () => (int) run($admin, "SHOW GLOBAL STATUS LIKE 'Aborted_connects'")->fetchColumn(1);
foreach ([true, false] as $isClosure) {
    $account = $server->account();
    [$secret, $calls] = [Account::PASSWORD, 0];
    $closure = function () use (&$secret, &$calls) {
        $calls++;
        return $secret;
    };
    $options = ['min_idle' => 4, 'keepalive' => 0.02, 'read_timeout' => 1, 'name' => 'app'];
    $twice = $account->dsn(host: '127.0.0.1,127.0.0.1');
    $pool = new RustPool($twice, 8, $options + ['password' => $isClosure ? $closure : $secret]);
    $pool->with(id(...));
    eventually(fn () => $pool->stats()['idle'] >= 4);
    $pool->drain();
    stats_become($pool, ['idle' => 4]);
    $held = $pool->get();
    stats_become($pool, ['idle' => 4]);
    same($calls, (int) $isClosure);

    $admin->exec("ALTER USER $account->name IDENTIFIED BY '" . ($secret = 'rotated') . "'");
    $before = $refusals();
    $pool->drain();
    becomes($refusals, $before + 1);
    // Its KILL would need a login too. Meanwhile three more tries for min_idle would have been due.
    throws(PDOException::class, 'read_timeout', fn () => $held->exec('DO SLEEP(2)'));
    usleep(200000);
    same([$refusals(), $pool->stats()['open']], [$before + 1, 0]);

    if (!$isClosure) {
        throws(PDOException::class, '[1045]', $pool->get(...));
        $admin->exec("ALTER USER $account->name IDENTIFIED BY '" . Account::PASSWORD . "'");
    }
    $held = $pool->get();
    stats_become($pool, ['idle' => 4]);
    same($calls, 2 * (int) $isClosure);
}
echo 'ok';
?>
--EXPECT--
ok
