--TEST--
Under the takeover, a warm worker's request waits for its own queries and for no setting
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)');
$relay = new Relay($account->server->port);
$fpm = new Fpm(1, ['DSN' => $account->dsn($relay->port)], [], ['rustpool.takeover' => 1]);
$measure = function (bool $emulate, string $first) use ($fpm, $relay): array {
    // The worker stays in the request while the relay is read, so that the return is not counted.
    $code = '$pdo = new PDO(getenv("DSN"), null, null, [PDO::ATTR_EMULATE_PREPARES => (bool) $_GET["emulate"]]);
        ' . $first . '
        foreach (["id = ?", "id > ?", "id < ?"] as $condition) {
            $statement = $pdo->prepare("SELECT SUM(id) FROM t WHERE $condition");
            $statement->execute([2]);
            echo $statement->fetchColumn();
        }
        if ($_GET["gate"]) {
            $gate = stream_socket_client("tcp://127.0.0.1:$_GET[gate]");
            fgets($gate);
        }';
    foreach (range(1, 8) as $warmUp) {
        same($fpm->run($code, ['emulate' => $emulate, 'gate' => 0]), '231');
    }
    usleep(50000);
    $fpm->disconnect();
    [$gate, $port] = silent_listener();
    [$client] = [$fpm->connect(), $relay->roundTrips(), $relay->commands()];
    $client->send($fpm->script($code), ['emulate' => $emulate, 'gate' => $port]);
    $held = stream_socket_accept($gate, 60);
    // A native query's prepare and close go in one flight with its execution.
    $counts = [$relay->roundTrips(), count(preg_grep('/^(query|execute)/', $relay->commands()))];
    fwrite($held, "\n");
    same($client->receive(), '231');
    return $counts;
};
// A machine that stalls can only add to a count: a late return trip, a second login, or a renewal.
$cost = fn (bool $emulate, string $first) => min(array_map(fn () => $measure($emulate, $first), [1, 2, 3]));

$names = "SET NAMES 'utf8mb4' COLLATE 'utf8mb4_unicode_ci'";
$mode = "SET SESSION sql_mode = 'ONLY_FULL_GROUP_BY'";
$list = var_export(["use `$account->name`;", $names, $mode], true);
$laravel = '$pdo->exec(' . $list . '[0]); $pdo->prepare(' . $list . '[1])->execute();
    $pdo->prepare(' . $list . '[2])->execute();';
same($cost(false, $laravel), [3, 3]);
same($cost(true, '$pdo->query("SET time_zone = \'+0:0\'"); $pdo->query("SET NAMES latin1");'), [3, 3]);
$dirt = '$pdo->exec("CREATE TABLE t" . uniqid() . " (id INT)"); $pdo->exec("SET @a = 1");';
same($cost(false, $dirt), [5, 5]);
same($cost(false, $laravel . $dirt), [5, 5]);
same($cost(false, '$pdo->exec("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"); $pdo->exec("SET @a = 1");'), [5, 5]);
foreach (['exec($sql)', 'query($sql)', 'prepare($sql)->execute()'] as $call) {
    foreach ([false, true] as $emulate) {
        same($cost($emulate, "foreach ($list as \$sql) { \$kept[] = \$pdo->$call; }"), [3, 3], $call);
    }
}
echo 'ok';
?>
--EXPECT--
ok
