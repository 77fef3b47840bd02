--TEST--
A failure in the background is logged once for each cause, and so is the recovery
--FILE--
<?php
use RustPool\Testing\{Account, Server, Worker};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
[$take, $lines] = [capture_log(), []];
// Gives the lines up to one with this part.
$until = function (string $part) use ($take, &$lines) {
    eventually(function () use ($take, &$lines, $part) {
        $lines = [...$lines, ...$take()];
        return str_contains(implode("\n", $lines), $part);
    });
    $start = "RustPool $GLOBALS[name]: background of pid " . getmypid() . ': ';
    [$taken, $lines] = [str_replace(strtr($start, ["\n" => '\n']), '', $lines), []];
    return preg_replace(['/\d+\.\d s/', '/ \(\d+ s ago\)$/'], ['N s', ''], $taken);
};
$failures = fn () => metric('connect_errors_total{pool="' . strtr($GLOBALS['name'], ["\n" => '\n']) . '"}');
$recovered = 'recovered: a login has worked, N s after the first failure';
$lost = 'an idle connection is lost: the server has closed it, or does not answer';

$pool = $account->pool(2, ['name' => $name = "$account->name\nforged", 'min_idle' => 2, 'keepalive' => 0.05]);
foreach ([1, 2] as $outage) {
    stats_become($pool, ['idle' => 2]);
    $before = $failures();
    $server->kill();
    eventually(fn () => $failures() >= $before + 3);
    $server->start();
    $seen = $until('recovered');
    same([$seen[0], end($seen), array_unique($seen)], [$lost, $recovered, $seen]);
    same(in_array('a login has failed: [2002] Connection refused', $seen), true);
}

$account->admin()->exec("ALTER USER $account->name IDENTIFIED BY 'another'");
$pool->drain();
[$refusal] = $seen = $until('1045');
same([count($seen), str_starts_with($refusal, 'a login has failed: [1045] Access denied')], [1, true]);
lacks($refusal, Account::PASSWORD);
$account->admin()->exec("ALTER USER $account->name IDENTIFIED BY '" . Account::PASSWORD . "'");
$pool->get();
same($until('recovered'), [$recovered]);

// The server would quote the statement.
$account->admin()->exec('CREATE TABLE t (a VARCHAR(9) UNIQUE); INSERT INTO t VALUES ("secret")');
$options = ['name' => $name = "$account->name-init", 'min_idle' => 1, 'init' => ['INSERT INTO t VALUES ("secret")']];
$account->pool(1, $options);
eventually(fn () => $failures() >= 3);
$account->admin()->exec('DELETE FROM t');
same($until('recovered'), ['a login has failed: error 1062, whose text get() shows', $recovered]);

// A caller that gets the error has heard it. One that has given up has not.
$name = "$account->name-caller";
throws(PDOException::class, '1045', $account->pool(1, ['name' => $name, 'password' => 'wrong'])->get(...));
[$listener, $port] = silent_listener();
$silent = new RustPool($account->dsn($port), 1, ['name' => $name, 'connect_timeout' => 3]);
throws(RustPool\TimeoutException::class, 'still connecting', fn () => $silent->get(1));
same($until('2002'), ['a login has failed: [2002] Connection timed out']);

// Another tenant's login is no recovery, and a result that the pool gives up on is no lost server.
$options = ['connect_timeout' => 5, 'name' => $name = "$account->name-tenant"];
$relay = new RustPool\Testing\Relay($server->port, 0.05);
$closed = new RustPool($account->dsn($relay->port, database: "{$account->name}x"), 1, $options);
$relay->freeze();
throws(RustPool\TimeoutException::class, 'still connecting', fn () => $closed->get(1));
$relay->thaw();
same(count($until('1044')), 1);
$open = new RustPool($account->dsn($relay->port), 1, ['name' => 'another'] + $options);
$rows = $open->with(function (PDO $pdo) {
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
    return $pdo->query('SELECT REPEAT("x", 20000) UNION ALL SELECT REPEAT("y", 20000) UNION ALL SELECT SLEEP(30)');
});
stats_become($open, ['open' => 0]);
same($take(), []);
$account->addDatabase('x');
$closed->get();
same($until('recovered'), [$recovered]);

$account->pool(1, ['name' => $name = "$account->name-primary", 'writable' => true, 'keepalive' => 0.05])->warm(1);
$account->admin()->exec('SET GLOBAL read_only = 1');
same($until('read-only'), ['the server has turned read-only']);

// A script that has no error log gets nothing on its standard error.
$worker = new Worker($account, 1, ['name' => $name = "$account->name-quiet", 'min_idle' => 1, 'password' => 'wrong']);
eventually(fn () => $failures() >= 1);
same($worker->run('usleep(100_000) ?? 7'), 7);
echo 'ok';
?>
--EXPECT--
ok
