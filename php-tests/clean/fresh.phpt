--TEST--
A borrower sees changes of globals, its database and its grants: others' after a second, this process's at once
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
ini_set('rustpool.takeover', '1');
$root = new RustPool("mysql:unix_socket={$server->socket()};user=root");
$ways = [
    'another process' => function (string $sql) use ($server) {
        $server->runElsewhere($sql);
        usleep(1_300_000);
    },
    'a dedicated connection' => fn (string $sql) => $server->admin()->exec($sql),
    'a borrower of another pool' => fn (string $sql) => $root->get()->exec($sql),
];
// The statement, and what a borrower then gets: the zone and the collation, or the error of its borrow.
$changes = [
    'ALTER DATABASE %s COLLATE utf8mb4_bin' => ['SYSTEM', 'utf8mb4_bin'],
    'DROP DATABASE %s' => 1049,
    'REVOKE ALL ON %1$s.* FROM %1$s' => 1044,
    "SET GLOBAL time_zone = '+03:00'" => ['+03:00', 'utf8mb4_unicode_ci'],
];
$look = function (callable $borrow, array $preamble) {
    $pdo = attempt($borrow);
    if ($pdo instanceof PDOException) {
        return $pdo->errorInfo[1];
    }
    array_map($pdo->exec(...), $preamble);
    return $pdo->query('SELECT @@time_zone, @@collation_database')->fetch(PDO::FETCH_NUM);
};
foreach ($ways as $way => $run) {
    foreach ($changes as $sql => $expected) {
        $account = $server->account();
        $account->admin()->exec('SET GLOBAL time_zone = SYSTEM; ALTER DATABASE COLLATE utf8mb4_unicode_ci');
        $preamble = ['SET NAMES latin1', "SET sql_mode = ''"];
        $looks = [
            'get()' => fn () => $look($account->pool(1)->get(...), []),
            'a preamble' => fn () => $look($account->pool(1, ['name' => 'preamble'])->get(...), $preamble),
            'the takeover' => fn () => $look(fn () => new PDO($account->dsn()), []),
        ];
        // By the third borrower, the preamble is run ahead.
        foreach ([...array_values($looks), ...array_values($looks), ...array_values($looks)] as $borrower) {
            same($borrower(), ['SYSTEM', 'utf8mb4_unicode_ci']);
        }
        $run(sprintf($sql, $account->name));
        foreach ($looks as $name => $borrower) {
            same($borrower(), $expected, "$name, after $sql from $way");
        }
    }
}
echo 'ok';
?>
--EXPECT--
ok
