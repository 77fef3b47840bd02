--TEST--
A PDO that moves after SET GLOBAL keeps the values that it began with
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
[$account, $admin] = [$server->account(), $server->admin()];
$look = fn (PDO $pdo) => $pdo->query("SELECT @@time_zone, @@sql_mode, FROM_UNIXTIME(1), '1' || '0'")
    ->fetch(PDO::FETCH_NUM);
$before = ['+01:00', 'STRICT_ALL_TABLES', '1970-01-01 01:00:01', 1];
$after = ['+03:00', 'PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES', '1970-01-01 03:00:01', '10'];
$setGlobals = fn (array $to) => $admin->exec("SET GLOBAL time_zone = '$to[0]', GLOBAL sql_mode = '$to[1]'");
foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, ['multiplex' => true, PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $moves = [
        'a reset' => fn () => $pool->get()->exec('CREATE TEMPORARY TABLE scratch (a INT)'),
        'another login' => $pool->drain(...),
    ];
    foreach ($moves as $name => $move) {
        $setGlobals($before);
        $pool->drain();
        $pdo = $pool->get();
        same(one($pdo, 'SELECT 1'), 1);
        $quoted = $pdo->quote($text = "it's \\");
        $setGlobals($after);
        foreach ([1, 2] as $round) {
            $move();
            same($look($pool->get()), $after, "a new PDO after $name");
            same($look($pdo), $before, "after $name");
            same(run($pdo, "SELECT 'a' = ?", ['a'])->fetchColumn(), 1, 'a parameter has the collation of a literal');
            same([one($pdo, "SELECT $quoted"), $pdo->quote($text)], [$text, $quoted], "after $name");
        }
        unset($pdo);
    }
}
echo 'ok';
?>
--EXPECT--
ok
