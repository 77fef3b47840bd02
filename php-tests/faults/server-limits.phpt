--TEST--
Errors 1040, 1226, 1461 and an oversized packet are reported at once and lose no slot
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--max-connections=10', '--max-prepared-stmt-count=3', '--max-allowed-packet=1M');
$account = $server->account();
$account->admin();
$pool = $account->pool(20, ['timeout' => 60, PDO::ATTR_EMULATE_PREPARES => false]);
$held = [];
while (($next = attempt($pool->get(...))) instanceof PDO) {
    $held[] = $next;
}
contains($next->getMessage(), '[1040] Too many connections');
stats_become($pool, ['open' => count($held), 'waiting' => 0]);
unset($held, $next);
$pool->drain();
eventually(fn () => !$account->connections());

$limited = $server->account('WITH MAX_USER_CONNECTIONS 1')->pool(2, ['timeout' => 60]);
$first = $limited->get();
throws(PDOException::class, '[1226]', $limited->get(...));
$limited->put($first);
same(one($limited->get(0), 'SELECT 1'), 1);

$pdo = $pool->get();
same(array_map(fn ($n) => one($pdo, "SELECT $n"), range(1, 9)), range(1, 9));
$statements = array_map(fn ($n) => $pdo->prepare("SELECT $n"), range(1, 3));
throws(PDOException::class, '1461', fn () => $pdo->prepare('SELECT 10'));
throws(PDOException::class, '1461', fn () => run($pdo, 'SELECT 4'));
unset($statements);

foreach ([true, false] as $emulate) {
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, $emulate);
    $send = fn (int $bytes) => run($pdo, 'SELECT LENGTH(?)', [str_repeat('x', $bytes)])->fetchColumn();
    throws(PDOException::class, 'SQLSTATE[08S01]: Communication link failure: 1153', fn () => $send(2 << 20));
    same($send(1000000), 1000000);
}
echo 'ok';
?>
--EXPECT--
ok
