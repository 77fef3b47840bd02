--TEST--
1,000 requests on one worker use one connection, and under 'auto' prepare their statement once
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
$relay = new Relay($account->server->port);
$fpm = new Fpm(1, ['DSN' => $account->dsn($relay->port)]);
$code = '$options = [PDO::ATTR_EMULATE_PREPARES => false, "reset" => "auto"];
    $pdo = (new RustPool(getenv("DSN"), 1, $options))->get();
    foreach ([1, 2, 3] as $query) {
        $statement = $pdo->prepare("SELECT CONNECTION_ID(), ?");
        $statement->execute([$_GET["token"]]);
    }
    echo implode(" ", $statement->fetch(PDO::FETCH_NUM));';
[$id] = explode(' ', $fpm->run($code, ['token' => 0]));
same(count(preg_grep('/^prepare/', $relay->commands())), 1);
$commands = [];
foreach (range(1, 1000) as $token) {
    same($fpm->run($code, ['token' => $token]), "$id $token");
    array_push($commands, ...$relay->commands());
}
$counts = array_count_values($commands);
// The last ping follows the last response.
same([count($counts), $counts['execute'], abs($counts['ping'] - 1000) <= 1], [2, 3000, true]);
same($account->connections(), [(int) $id]);
echo 'ok';
?>
--EXPECT--
ok
