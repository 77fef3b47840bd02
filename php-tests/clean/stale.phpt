--TEST--
The first borrower of a stale connection gets the server's present settings, and text is quoted for them
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--max-allowed-packet=1M');
$borrow = function (PDO $pdo, array $statements) {
    array_map($pdo->exec(...), $statements);
    $texts = ['HEX(' . $pdo->quote("a\\'b") . ')', "'a' = " . $pdo->quote("\xbf' OR 1 -- ")];
    $sql = 'SELECT @@time_zone, @@sql_mode, @@lc_time_names, @@collation_database, @seen, ' . implode(', ', $texts);
    $large = attempt(fn () => $pdo->exec("DO '" . str_repeat('x', 2 << 20) . "'"));
    return [$pdo->query($sql)->fetch(PDO::FETCH_NUM), $large instanceof PDOException];
};
$german = ["SET lc_time_names = 'de_DE'"];
// The pool's options, what earlier borrowers have begun with, and what this one does.
$usual = [[[], [], []], [[], $german, $german], [[], $german, ["SET lc_time_names = 'fr_FR'"]], [[], $german, []]];
$changes = [
    "SET GLOBAL time_zone = '+03:00'" => $usual,
    "SET GLOBAL session_track_system_variables = ''" => [[[], [], ["SET character_set_client = CONCAT('g', 'bk')"]]],
    'ALTER DATABASE %s CHARACTER SET gbk' => [
        [['init' => ['SET character_set_client = @@character_set_database']], [], []],
        [['init' => ['USE %s']], [], []],
    ],
    'SET GLOBAL max_allowed_packet = 16777216' => $usual,
    "SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES'" => $usual,
    "SET GLOBAL init_connect = 'SET @seen = 1'" => $usual,
];
$pool = function (Account $account, array $options) {
    $init = str_replace('%s', $account->name, $options['init'] ?? []);
    $dsn = $init === ["USE $account->name"] ? str_replace("dbname=$account->name;", '', $account->dsn()) : null;
    return new RustPool($dsn ?? $account->dsn(), 1, ['init' => $init]);
};
ini_set('rustpool.idle_pools', 'off');
foreach ($changes as $change => $cases) {
    $accounts = array_map(fn () => $server->account(), $cases);
    foreach ($cases as $at => [$options, $earlier, $own]) {
        foreach (range(1, 3) as $borrower) {
            $borrow($pool($accounts[$at], $options)->get(), $earlier);
        }
    }
    $server->runElsewhere(implode(';', array_map(fn ($account) => sprintf($change, $account->name), $accounts)));
    usleep(1_100_000);
    foreach ($cases as $at => [$options, $earlier, $own]) {
        $actual = $borrow($pool($accounts[$at], $options)->get(), $own);
        same($actual, $borrow($pool($accounts[$at], $options)->dedicated(), $own), "$change, case $at");
        same(array_slice($actual[0], -2), [strtoupper(bin2hex("a\\'b")), 0]);
    }
}
same([$actual[0][0], $actual[0][1], $actual[0][4], $actual[1]], ['+03:00', 'NO_BACKSLASH_ESCAPES', 1, false]);
echo 'ok';
?>
--EXPECT--
ok
