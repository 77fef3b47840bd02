--TEST--
1,000 requests on one worker use one connection, and prepare their statement once
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$fpm = new Fpm(1, ['DSN' => $account->dsn($relay->port)]);
$code = '$pdo = (new RustPool(getenv("DSN"), 10, [PDO::ATTR_EMULATE_PREPARES => false]))->get();
    foreach ([1, 2, 3] as $query) {
        $statement = $pdo->prepare("SELECT CONNECTION_ID(), ?");
        $statement->execute([$_GET["token"]]);
    }
    echo implode(" ", $statement->fetch(PDO::FETCH_NUM));';
[$id] = explode(' ', $fpm->run($code, ['token' => 0]));
// The loop holds one statement while it asks for the next, and on MySQL two holders do not share one.
same(count(preg_grep('/^prepare/', $relay->commands())), Server::isMySql() ? 2 : 1);
$commands = [];
foreach (range(1, 1000) as $token) {
    same($fpm->run($code, ['token' => $token]), "$id $token");
    array_push($commands, ...$relay->commands());
}
same(array_count_values($commands), ['execute' => 3000, 'ping' => 1000]);
same($account->connections(), [(int) $id]);
echo 'ok';
?>
--EXPECT--
ok
