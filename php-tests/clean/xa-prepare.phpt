--TEST--
A prepared XA transaction outlives its borrower, as it does a disconnect
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$admin = $account->admin();
$steps = ["XA START 'x'", 'INSERT INTO t VALUES (1)', "XA END 'x'", "XA PREPARE 'x'"];
$admin->exec('CREATE TABLE t (a INT)');
$admin->exec('CREATE PROCEDURE prepares() BEGIN ' . implode('; ', $steps) . '; END');
$ways = [
    'one by one' => $steps,
    'in one call' => [implode('; ', $steps)],
    'in a procedure' => ['CALL prepares()'],
    'before an error' => [implode('; ', [...$steps, 'DO nope'])],
];
foreach ([[], ['reset' => 'auto'], ['multiplex' => true]] as $options) {
    $pool = $account->pool(1, $options);
    foreach ($ways as $way => $statements) {
        $pdo = $pool->get();
        $outcome = attempt(fn () => array_map($pdo->exec(...), $statements));
        same($outcome instanceof PDOException, $way === 'before an error', $way);
        $pool->put($pdo);
        same(one($pool->get(), 'SELECT COUNT(*) FROM t'), 0, $way);
        // The id is unknown to others until the server has seen the connection end.
        eventually(function () use ($admin, &$outcome) {
            $outcome = attempt(fn () => $admin->exec("XA COMMIT 'x'"));
            return !$outcome instanceof PDOException || $outcome->errorInfo[1] !== 1397;
        });
        same($outcome instanceof PDOException ? $outcome->getMessage() : 'committed', 'committed', $way);
        same($admin->exec('DELETE FROM t'), 1, $way);
    }
}
echo 'ok';
?>
--EXPECT--
ok
