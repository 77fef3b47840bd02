--TEST--
A borrower runs and quotes under its own settings, whatever the connection carries
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$relay = new Relay($account->server->port);
$proxy = new Relay($account->server->port);
$proxy->playProxySql();
$look = fn (PDO $pdo) => run($pdo, 'SELECT @@time_zone, @@character_set_client, @@sql_mode, DATABASE(), HEX(?)', ['é'])
    ->fetch(PDO::FETCH_NUM);
$text = "\xbf' OR 1 -- \\";
$list = ['SET NAMES gbk', "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "SET time_zone = '+05:00'"];
$others = [
    [], [$list[0]], [$list[1]], array_slice($list, 0, 2), $list, array_reverse($list), [...$list, 'SET NAMES latin1'],
    ['USE information_schema', ...$list], [$list[0], "SET time_zone = 'nope'", $list[1]], ['USE nope', $list[1]],
];
$borrow = function (PDO $pdo, array $settings) use ($text, $look) {
    $seen = [$pdo->quote($text)];
    foreach ($settings as $sql) {
        $outcome = attempt(fn () => $pdo->exec($sql));
        array_push($seen, $outcome instanceof Throwable ? $outcome->getMessage() : $outcome, $pdo->quote($text));
    }
    same(one($pdo, 'SELECT HEX(_binary ' . end($seen) . ')'), strtoupper(bin2hex($text)));
    return [$seen, $look($pdo)];
};
foreach ([[$relay, true], [$relay, false], [$proxy, false]] as [$link, $emulate]) {
    $pool = new RustPool($account->dsn($link->port), 1, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    foreach ($others as $settings) {
        $expected = $borrow($pool->dedicated(), $settings);
        // Three times, so that no cycle is foreseen.
        array_map(fn () => $pool->with(fn ($pdo) => $borrow($pdo, $list)), range(1, 3));
        same($pool->with(fn ($pdo) => $borrow($pdo, $settings)), $expected, implode('; ', $settings));
    }
    stats_become($pool, ['created' => 1]);
}

// Its quoting costs nothing, and the reset for its settings one round trip.
$pool = new RustPool($account->dsn($relay->port), 1, [PDO::ATTR_EMULATE_PREPARES => false]);
foreach ([[], array_slice($list, 0, 2)] as $settings) {
    array_map(fn () => $pool->with(fn ($pdo) => $borrow($pdo, $list)), range(1, 8));
    usleep(50000);
    [$pdo] = [$pool->get(), $relay->roundTrips(), $relay->commands()];
    array_map($pdo->exec(...), $settings);
    same([$pdo->quote("\xbf'"), $relay->commands()], [$settings ? "'\xbf'''" : "'\xbf\\''", []]);
    $pdo->exec('DO 1');
    same($relay->roundTrips(), 2);
    $pool->put($pdo);
}

// What calls for a reset under 'auto'.
$hasNewName = $account->admin()->query("SHOW VARIABLES LIKE 'transaction_read_only'")->fetchAll();
$readOnly = $hasNewName ? 'transaction_read_only' : 'tx_read_only';
$cases = [
    [0, array_fill(0, 1000, "SET time_zone = '+01:00'")], [1, ["SET @a = '" . str_repeat('x', 16 << 10) . "'"]],
    [0, ["SET time_zone = '+01:00' /*" . str_repeat(' ', 16 << 10) . '*/']],
    [0, ['DO 1', 'SET NAMES latin1']], [0, ["SET SESSION $readOnly = 1"]], [1, ["SET @@$readOnly = 1"]],
    [0, ['BEGIN', 'SET NAMES latin1', 'COMMIT']], [0, ['SET group_concat_max_len = 1']], [1, ['SET insert_id = 4']],
    [1, ['SET TRANSACTION READ ONLY']], [0, ['SET TRANSACTION ISOLATION LEVEL READ COMMITTED', 'BEGIN', 'COMMIT']],
    [0, ['SET autocommit = 0', 'DO 1', 'COMMIT']], [1, ['SET autocommit = 0', 'SAVEPOINT s', 'ROLLBACK TO s']],
    [1, ['SET autocommit = 0', 'COMMIT', 'DO 1']],
];
foreach ($cases as $index => [$resets, $statements]) {
    $pool = $account->pool(1, ['timeout' => 20 + $index, 'reset' => 'auto']);
    $pool->with(fn ($pdo) => array_map($pdo->exec(...), $statements));
    same($pool->stats()['resets'], $resets, end($statements));
}
echo 'ok';
?>
--EXPECT--
ok
