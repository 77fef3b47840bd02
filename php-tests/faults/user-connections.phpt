--TEST--
Resets do not lift the server's global max_user_connections
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--max-user-connections=2');
foreach ([[], ['reset' => 'auto']] as $options) {
    $account = $server->account();
    [$pool, $held] = [$account->pool(8, $options), []];
    for ($borrower = 0; $borrower < 8; $borrower++) {
        $outcome = attempt(function () use ($pool, &$held) {
            $pool->get()->exec('CREATE TEMPORARY TABLE scratch (a INT)');
            same(one($pdo = $pool->get(), 'SELECT 1'), 1);
            $held[] = $pdo;
        });
        $outcome && contains($outcome->getMessage(), 'max_user_connections');
    }
    same(count($held), 2, json_encode($options));
}
echo 'ok';
?>
--EXPECT--
ok
