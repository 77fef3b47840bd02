--TEST--
At the end of a request a reset is written after the response, unless anybody could be waiting for it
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
$code = '$late = new class ((new RustPool(getenv("DSN"), 1, ["ping_on_return" => false]))->get()) {
        public function __construct(private PDO $other) {}
        public function __destruct() {
            usleep(10000);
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
    $seen = [];
    eventually(function () use ($relay, &$seen) {
        $seen = [...$seen, ...preg_grep('/^(ping|reset)$|marker/', $relay->commands())];
        return count($seen) >= 2;
    });
    return str_replace("query DO 'marker'", 'marker', implode(' ', array_slice($seen, 0, 2)));
};
$always = ['reset' => 'always'];
// On a busy machine the housekeeper can come first.
eventually(fn () => $order('DO 1', $always) === 'marker reset');
same($order('DO 1'), 'ping marker');
same($order('BEGIN', $always), 'reset marker');
same($order('DO GET_LOCK(DATABASE(), 0)'), 'reset marker');
same($order('DO 1', $always, ['put' => 1]), 'reset marker');
same($order('DO 1', $always + ['host_max' => 5]), 'reset marker');
$order('DO 1', $always, ['again' => 1]);
same($fpm->run('echo (new RustPool(getenv("DSN"), 1, ["reset" => "always"]))->stats()["created"];'), '1');
echo 'ok';
?>
--EXPECT--
ok
