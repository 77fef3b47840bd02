--TEST--
The pool's own statements leave a proxy free to multiplex, and keep what MaxScale has the server report
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$other = $account->addDatabase('b');
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)');
$proxy = new Relay($account->server->port);
$proxy->playProxySql();
$messes = [
    "SET time_zone = '+01:00'", 'INSERT INTO t VALUES ()', 'SELECT nothing', 'BEGIN', "USE $other", 'SET NAMES latin1',
];
$view = "SELECT CONNECTION_ID(), DATABASE(), CHARSET('a'), LAST_INSERT_ID(), FROM_UNIXTIME(0)";
foreach ([[], ['reset' => 'auto'], ['multiplex' => true], ['writable' => true, 'keepalive' => 0.01]] as $options) {
    $pool = new RustPool($account->dsn($proxy->port), 1, $options + ['init' => "SET sql_mode = ''"]);
    $read = fn () => $pool->get()->query($view)->fetch(PDO::FETCH_NUM);
    $first = $read();
    foreach ($messes as $mess) {
        attempt(fn () => $pool->get()->query($mess));
        same($read(), $first, $mess);
    }
    // After a second, a connection is set up again.
    usleep($options ? 50000 : 1100000);
    same($read(), $first);
    $commands = array_diff($proxy->commands(), ['query select @@version_comment limit 1']);
    same(in_array('reset', $commands), true);
    same(preg_grep('~@|/\*|;|^query SET .*, \w+ =~', $commands), [], json_encode($options));
    $pool->drain();
}

// Its resets are still not taken on trust.
$deaf = new Relay($account->server->port);
$deaf->playProxySql();
$deaf->ignoreResets();
$pool = new RustPool($account->dsn($deaf->port), 1);
foreach (range(1, 3) as $turn) {
    same((int) one($pool->get(), 'SELECT @a := IFNULL(@a, 0) + 1'), 1);
}

if (!Server::isMySql()) {
    foreach (['last_gtid', '*'] as $list) {
        $account = Server::launch('--log-bin=binlog', "--session-track-system-variables=$list")->account();
        $account->admin()->exec('CREATE TABLE t (n INT)');
        $pool = $account->pool(1, ['multiplex' => true]);
        $pool->get()->exec('SET @a = UUID()');
        $pool->with(function (PDO $pdo) use ($list) {
            contains(one($pdo, 'SELECT @@session_track_system_variables FROM DUAL WHERE 1'), $list);
        });
        $resets = $pool->stats()['resets'];
        $pool->get()->exec('INSERT INTO t VALUES (1)');
        $pool->get()->exec('INSERT INTO t VALUES (2)');
        same([$resets, $pool->stats()['resets']], [1, 1], 'a GTID is no change to the session');
    }
}
echo 'ok';
?>
--EXPECT--
ok
