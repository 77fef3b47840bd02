--TEST--
Where a reset will not do, no request waits for a login, and there is at most one for each request
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$admin = $server->admin();
$cases = [['SET @greeted = 1', ''], ['', 'WITH MAX_USER_CONNECTIONS 5'], ['', 'WITH MAX_QUERIES_PER_HOUR 100000']];
foreach ($cases as [$initConnect, $limits]) {
    $admin->exec("SET GLOBAL init_connect = '$initConnect'");
    foreach ([[], ['reset' => 'auto']] as $options) {
        $account = $server->account($limits);
        [$pool, $logins, $requests] = [$account->pool(1, $options), server_status($admin, 'Connections'), 10];
        $sleeping = "SELECT id FROM information_schema.processlist WHERE user = '$account->name' AND command = 'Sleep'";
        $ready = null;
        for ($request = 0; $request < $requests; $request++) {
            $row = $pool->get()->query("SELECT CONNECTION_ID(), GET_LOCK('job', 0), @greeted")->fetch(PDO::FETCH_NUM);
            same($row, [$ready ?? $row[0], 1, $initConnect ? 1 : null], "$initConnect$limits, request $request");
            // The idle moment: the lock is free, and a connection is ready before anyone asks for it.
            eventually(function () use ($admin, $pool, $sleeping, &$ready) {
                return one($admin, "SELECT IS_FREE_LOCK('job')")
                    && $pool->stats()['idle'] === 1
                    && $ready = one($admin, "$sleeping ORDER BY id DESC");
            });
        }
        $logins = server_status($admin, 'Connections') - $logins;
        same($logins <= $requests + 1, true, "$initConnect$limits, $logins logins");
        $pool->drain();
    }
}
echo 'ok';
?>
--EXPECT--
ok
