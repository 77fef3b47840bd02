--TEST--
A connection goes to no pool with other credentials or settings, and nothing unchecked is taken
--FILE--
<?php
use RustPool\Testing\{Account, Worker};

require __DIR__ . '/../support/bootstrap.php';

[$account, $dir] = [account(), temp_dir()];
[$options, $ini] = [['host_max' => 1, 'timeout' => 30], ['rustpool.shared_dir' => $dir]];
$holder = new Worker($account, 1, $options, $ini);
$ask = fn (array $changes, string $dsn = '') => (new Worker($account, 1, $changes + $options, $ini, [
    'DSN' => $account->dsn() . $dsn,
]))->run('id($pool->get())');
$fresh = fn () => $holder->run('id($pool->get())');

$harmless = ['name' => 'other', 'timeout' => 20, 'statement_cache' => 1, 'multiplex' => true, 'reset' => 'always'];
same($fresh(), $ask($harmless));
foreach (['', 'wrong', strtoupper(Account::PASSWORD)] as $password) {
    $fresh();
    $dsn = str_replace(Account::PASSWORD, $password, $account->dsn());
    contains((new Worker($account, 1, $options, $ini, ['DSN' => $dsn]))->run('id($pool->get())'), '[1045]');
}
$changes = [
    ['init' => 'DO 0'], ['reset' => 'auto'], ['writable' => true], [PDO::ATTR_AUTOCOMMIT => false],
    [PDO::MYSQL_ATTR_FOUND_ROWS => true], [PDO::MYSQL_ATTR_MULTI_STATEMENTS => false],
    [PDO::MYSQL_ATTR_COMPRESS => true], [PDO::MYSQL_ATTR_LOCAL_INFILE => true], [PDO::MYSQL_ATTR_IGNORE_SPACE => true],
];
foreach ($changes as $change) {
    same($fresh() < $ask($change), true, json_encode($change));
}
same($fresh() < $ask([], ';charset=latin1'), true);
same($fresh() < $ask([], ';ssl_mode=required'), true);

// The holder opens its mailbox when it has to ask for a permit.
$other = new Worker($account, 1, $options, $ini);
$other->run('id($pool->get())');
$id = $fresh();
unset($other);
$paths = glob("$dir/*/*");
foreach ($paths as $path) {
    lacks($path . (is_file($path) ? file_get_contents($path, length: 1 << 20) : ''), Account::PASSWORD);
}
same(array_filter($paths, fn ($path) => fileperms($path) & 0077), []);

// What tells pools apart is salted, so it differs under another directory.
$kinds = function (string $dir) {
    $words = array_values(unpack('Q*', file_get_contents(glob("$dir/*/queue-v1-*[0-9a-f][0-9a-f]")[0], length: 256)));
    return array_filter(array_map(fn ($word) => $word & 0xffffffff, array_column(array_chunk($words, 8), 6)));
};
$shown = array_map(function (string $dir) use ($account, $options, $kinds) {
    $join = fn (array $changes) => new Worker($account, 1, $changes + $options, ['rustpool.shared_dir' => $dir]);
    $all = [$join([]), $join([])];
    same($all[0]->run('id($pool->get())'), $all[1]->run('id($pool->get())'));
    same($kinds($dir), [], 'none is shown among pools that are alike');
    foreach ([$all[] = $join(['init' => 'DO 0']), ...$all, ...$all] as $worker) {
        $worker->run('id($pool->get())');
    }
    return array_unique($kinds($dir));
}, [temp_dir(), temp_dir()]);
same([array_map(count(...), $shown), array_intersect(...$shown)], [[2, 2], []]);

$mailboxes = array_filter(glob("$dir/*/mail-*"), fn ($path) => @stream_socket_client("udg://$path"));
same(count($mailboxes), 1);
foreach (['', 'x', str_repeat('x', 32), random_bytes(5000)] as $junk) {
    stream_socket_sendto(stream_socket_client('udg://' . current($mailboxes)), $junk);
}
$waiter = new Worker($account, 1, $options, $ini);
same([$waiter->run('id($pool->get())'), $fresh()], [$id, $id]);
echo 'ok';
?>
--EXPECT--
ok
