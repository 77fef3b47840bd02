--TEST--
The report sizes the cap by what is held, and its lines for php.ini work as they are
--CONFLICTS--
audit
--FILE--
<?php
use RustPool\Testing\{Audit, Process};

require __DIR__ . '/../support/bootstrap.php';

Audit::clear();
$account = account();
$pool = $account->pool(10, ['audit' => true]);
$lines = fn () => preg_match_all('/^rustpool\..*/m', Audit::whole(), $found) ? implode("\n", $found[0]) : '';
$peak = fn (string $row) => preg_match("/^  $row  .* (\S+)$/m", RustPool::report(), $found)
    ? round((float) $found[1])
    : null;

// Over a whole second, 3 of 9 are in a transaction.
$all = array_map(fn () => $pool->get(), range(1, 9));
array_map(fn ($pdo) => $pdo->beginTransaction(), array_slice($all, 0, 3));
usleep(2_100_000);
array_map($pool->put(...), $all);
same([$peak('With multiplex'), $peak('Without')], [3.0, 9.0]);
contains(RustPool::report(), 'square root) + 1 kept for second connections, rounded up.');
$counts = array_column(Audit::findings('Several'), 1, 0);
same($counts, ['a second PDO or link while another is open' => 8, 'a second connection while one is pinned' => 1]);
same(array_column(Audit::findings('What could fail'), 1, 0), ['a further connection while two are pinned' => 1]);
same($lines(), "rustpool.host_max = off\nrustpool.multiplex = 0");
contains(RustPool::report(), "Share nothing on 127.0.0.1:{$account->server->port} yet");

// A task's connection is a second one to the coroutine that waits for it.
Audit::clear();
$pool->parallel([fn (PDO $pdo) => [$pdo->beginTransaction(), $pool->parallel([fn (PDO $pdo) => $pdo->exec('DO 1')])]]);
contains(Audit::section('Several'), 'a second connection while one is pinned: 1 time');

// Each coroutine's connection is its own first.
Audit::clear();
$pool->parallel(array_fill(0, 3, fn (PDO $pdo) => [$pdo->beginTransaction(), $pdo->exec('DO SLEEP(2.1)')]));
same($lines(), "rustpool.host_max = 7\nrustpool.multiplex = 1");

symlink($account->server->socket(), $socket = temp_dir() . '/a "b"?${c}');
$dsn = preg_replace('/host=.*?;port=\d+/', '', $account->dsn()) . ";unix_socket=$socket";
(new RustPool($dsn, 1, ['audit' => true]))->get()->exec('DO 1');
file_put_contents(($dir = temp_dir()) . '/more.ini', "rustpool.takeover = 1\nrustpool.timeout = 2\n" . $lines());
$code = '$all = []; attempt(function () use (&$all) {
    while (($all[] = new PDO(getenv("DSN")))->beginTransaction());
}); echo count($all) - 1;';
$held = fn (string $dsn) => Process::output(Process::php($code), ['PHP_INI_SCAN_DIR' => $dir, 'DSN' => $dsn]);
same([$held($account->dsn()), $held($dsn)], ['7', '2']);

// The file has a fixed size, and an emptied one disturbs nobody.
foreach (range(1, 17) as $number) {
    account()->pool(1, ['audit' => true])->get();
}
contains(RustPool::report(), 'Not recorded: 3 connects of other accounts.');
$pdo = $pool->get();
$pdo->beginTransaction();
file_put_contents(glob(sandbox() . '/rustpool-*/audit-*')[0], '');
same([$pdo->commit(), $pdo->beginTransaction(), one($pdo, 'SELECT 1')], [true, true, 1]);
contains(RustPool::report(), 'Nothing has been audited');
$pool->get()->exec('DO 1');
contains(Audit::whole(), "\n1 connect over");
echo 'ok';
?>
--EXPECT--
ok
