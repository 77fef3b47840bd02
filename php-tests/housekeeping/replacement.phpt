--TEST--
A connection that no reset would clean is replaced in the background, for as long as replacements get used
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$server->admin()->exec("SET GLOBAL init_connect = 'SET @greeting = 7'");
$request = function (PDO $pdo) {
    same([one($pdo, 'SELECT @greeting'), one($pdo, 'SELECT IS_USED_LOCK("job") <=> CONNECTION_ID()')], [7, 0]);
    // The server frees a closed connection's locks only after it has hung up.
    same(one($pdo, 'SELECT GET_LOCK("job", 10)'), 1);
};

// The account has no room for a replacement beside the connection that it replaces.
foreach ([[], ['host_max' => 1]] as $options) {
    $pool = $server->account('WITH MAX_USER_CONNECTIONS 1')->pool(3, $options);
    foreach ([2, 3, 4] as $logins) {
        $pool->with($request);
        stats_become($pool, ['idle' => 1, 'created' => $logins]);
    }
    // These come before the replacement is there.
    array_map(fn () => $pool->with($request), range(1, 20));
    stats_become($pool, ['idle' => 1, 'created' => 24]);
}

$account = $server->account();
$pool = $account->pool(3, ['idle_timeout' => 0.2]);
$pool->with($request);
stats_become($pool, ['created' => 2]);
becomes($account->connections(...), []);
stats_become($pool, ['open' => 0]);
$pool->with($request);
becomes($account->connections(...), []);
usleep(100_000);
same($pool->stats()['created'], 3, 'after a replacement that closed unused');
echo 'ok';
?>
--EXPECT--
ok
