--TEST--
At the end of a request the return trip is written after the response, unless anybody could be waiting for it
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
// The engine frees the last global first, so the marker follows the return.
$code = '$late = new class ((new RustPool(getenv("DSN"), 1, ["ping_on_return" => false, "reset" => "auto"]))->get()) {
        public function __construct(private PDO $other) {}
        public function __destruct() {
            // By its reply, the relay has seen what was written before.
            $this->other->exec("DO 0");
            $this->other->exec("DO \'marker\'");
            isset($_GET["again"]) && print($GLOBALS["pool"]->get(0)->query("SELECT \'again\'")->fetchColumn());
        }
    };
    $pool = new RustPool(getenv("DSN"), 1, json_decode($_GET["options"], true));
    $outlivesLate = $pool;
    $pdo = $pool->get();
    $pdo->exec($_GET["sql"]);
    isset($_GET["put"]) && $pool->put($pdo);';
$order = function (string $sql, array $options = [], array $more = []) use ($fpm, $relay, $code) {
    $response = $fpm->run($code, ['sql' => $sql, 'options' => json_encode($options)] + $more);
    same($response, isset($more['again']) ? 'again' : '');
    // What went before the statement belongs to an earlier return, or to a renewal.
    $commands = $relay->commands();
    $commands = array_slice($commands, array_search("query $sql", $commands));
    eventually(function () use ($relay, &$commands, &$seen) {
        $commands = [...$commands, ...$relay->commands()];
        $seen = preg_grep('/^(ping|reset)$|marker/', $commands);
        return count($seen) >= 2;
    });
    return str_replace("query DO 'marker'", 'marker', implode(' ', array_slice($seen, 0, 2)));
};
same($order('DO 1'), 'marker reset');
same($order('DO 1', ['reset' => 'auto']), 'marker ping');
same($order('BEGIN'), 'reset marker');
same($order('DO GET_LOCK(DATABASE(), 0)'), 'reset marker');
same($order('DO 1', [], ['put' => 1]), 'reset marker');
same($order('DO 1', ['host_max' => 5]), 'reset marker');
$order('DO 1', [], ['again' => 1]);
same($fpm->run('echo (new RustPool(getenv("DSN"), 1))->stats()["created"];'), '1');
echo 'ok';
?>
--EXPECT--
ok
