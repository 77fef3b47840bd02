--TEST--
connections() and a timeout name the holder's request, and the line of the statement that pins
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$fpm = new Fpm(1, ['DSN' => $account->dsn()]);
$options = ['name' => $account->name, 'host_max' => 1, 'multiplex' => true];
$script = $fpm->script('$pdo = (new RustPool(getenv("DSN"), 1, ' . var_export($options, true) . '))->get();
    $look = fn () => array_column(RustPool::connections(), "pinned_at", "pool")["' . $account->name . '"];
    [$pdo->beginTransaction(), $lines[] = __LINE__, $seen[] = $look()];
    [$pdo->exec("DO GET_LOCK(\'request\', 0)"), $lines[] = __LINE__, $seen[] = $look()];
    [$pdo->exec("DO RELEASE_LOCK(\'request\')"), $lines[] = $lines[0], $seen[] = $look()];
    [$pdo->commit(), $lines[] = null, $seen[] = $look()];
    [$pdo->exec("DO 1 + \'a\'"), $lines[] = __LINE__, $seen[] = $look()];
    [$pdo->exec("DO 1 + \'b\'"), $lines[] = __LINE__, $seen[] = $look()];
    [$pdo->beginTransaction(), file_put_contents(__FILE__ . ".line", __LINE__)];
    for ($waits = 0; !is_file($_GET["go"]) && $waits < 4000; $waits++) {
        usleep(5000);
    }
    echo json_encode([$seen, array_map(fn ($line) => $line ? __FILE__ . ":$line" : null, $lines)]);');
$client = $fpm->connect();
$cases = [
    "/orders/<b>\n?token=secret" => "GET /orders/<b>\n",
    '/' . str_repeat('a', 5000) => 'GET /' . str_repeat('a', 195),
];
foreach ($cases as $uri => $request) {
    @unlink("$script.line");
    $client->send($script, ['go' => $go = temp_dir() . '/go'], ['REQUEST_URI' => $uri]);
    eventually(fn () => @file_get_contents("$script.line"));
    $pinSite = "$script:" . file_get_contents("$script.line");
    same(listed($account->name, 'request', 'pinned_by', 'pinned_at'), [[$request, 'transaction', $pinSite]]);
    $wait = fn () => $account->pool(1, $options)->get(0.05)->exec('DO 1');
    $message = throws(RustPool\TimeoutException::class, "by a transaction at $pinSite; held", $wait)->getMessage();
    contains($message, " at $script:5 in " . strtr($request, ["\n" => '\n']) . ' for ');
    lacks($message, 'secret');
    touch($go);
    same(...json_decode($client->receive()));
}
echo 'ok';
?>
--EXPECT--
ok
