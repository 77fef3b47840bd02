--TEST--
The first borrower of a stale connection gets the server's present settings, whatever preamble it sends
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$look = function (PDO $pdo, array $preamble) {
    $quoted = $pdo->quote("a\\'b");
    array_map($pdo->exec(...), $preamble);
    return $pdo->query("SELECT @@time_zone, @@sql_mode, @@lc_time_names, @seen, $quoted")->fetch(PDO::FETCH_NUM);
};
$usual = ["SET lc_time_names = 'de_DE'"];
$changes = ["time_zone = '+03:00'", "sql_mode = 'NO_BACKSLASH_ESCAPES'", "init_connect = 'SET @seen = 1'"];
foreach ($changes as $change) {
    $cases = [];
    foreach ([$usual, ["SET lc_time_names = 'fr_FR'"], []] as $preamble) {
        $account = $server->account();
        $cases[] = [$account, $preamble];
        foreach (range(1, 3) as $borrower) {
            $look($account->pool(1)->get(), $usual);
        }
    }
    $server->runElsewhere("SET GLOBAL $change");
    usleep(1_100_000);
    foreach ($cases as [$account, $preamble]) {
        $expected = $look($account->pool(1)->dedicated(), $preamble);
        same($expected[4], "a\\'b");
        same($look($account->pool(1)->get(), $preamble), $expected, $change);
    }
}
same([$expected[0], $expected[1], $expected[3]], ['+03:00', 'NO_BACKSLASH_ESCAPES', 1]);
echo 'ok';
?>
--EXPECT--
ok
