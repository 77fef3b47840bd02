--TEST--
Settings follow a borrower to another connection, and one that no longer works is an error before any statement
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$other = $account->addDatabase('b');
$account->admin()->exec('CREATE TABLE t (n INT)');
$relay = new Relay($server->port);
$borrow = fn (RustPool $pool, string ...$settings) => $pool->with(function (PDO $pdo) use ($settings) {
    array_map($pdo->exec(...), $settings);
    return run($pdo, "SELECT CONCAT_WS(' ', @@time_zone, @@character_set_client, DATABASE())")->fetchColumn();
});
[$zone, $names, $own] = ["SET time_zone = '+01:00'", 'SET NAMES latin1', $account->name];
$native = [PDO::ATTR_EMULATE_PREPARES => false, 'reset' => 'auto'];

// The link dies under settings that were answered locally.
$pool = new RustPool($account->dsn($relay->port), 1, $native);
$borrow($pool, $zone, $names);
usleep(50000);
$pdo = $pool->get();
$pdo->exec($zone);
$relay->reset();
same(one($pdo, "SELECT CONCAT(@@time_zone, ' ', @@character_set_client)"), '+01:00 utf8mb4');
$pool->put($pdo);
stats_become($pool, ['created' => 2, 'broken' => 1]);

// A reset would keep the database where the DSN names none.
$pool = new RustPool(str_replace("dbname=$own;", '', $account->dsn()), 1, $native);
same($borrow($pool, "USE $own", $zone), "+01:00 utf8mb4 $own");
same($borrow($pool, "USE $other", 'DO @a := 1'), "SYSTEM utf8mb4 $other");
same([$borrow($pool, "USE $own"), $pool->stats()['created']], ["SYSTEM utf8mb4 $own", 1]);
same([$borrow($pool, $names), $pool->stats()['created']], ['SYSTEM latin1', 2]);

// The database goes after its USE was answered.
$pool = $account->pool(1, ['reset' => 'auto']);
$borrow($pool, "USE $other", $zone);
$pdo = $pool->get();
same($pdo->exec("USE $other"), 0);
$account->admin()->exec("DROP DATABASE $other");
throws(PDOException::class, '1049 Unknown database', fn () => $pdo->exec('INSERT INTO t VALUES (1)'));
throws(PDOException::class, '2006', fn () => $pdo->exec('INSERT INTO t VALUES (2)'));
same(one($account->admin(), 'SELECT COUNT(*) FROM t'), 0);
throws(PDOException::class, '1049', fn () => $borrow($pool, "USE $other"));

// Text that was quoted under the old global mode must not run under the new one.
$borrow($pool, $zone);
$mode = one($account->admin(), 'SELECT @@global.sql_mode');
$pdo = $pool->get();
$account->admin()->exec("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES'");
same(one($pdo, 'SELECT ' . $pdo->quote("'")), "'");
$pool->put($pdo);
same($pool->with(fn ($pdo) => $pdo->quote("'")), "''''");
$account->admin()->exec("SET GLOBAL sql_mode = '$mode'");

// This one cannot be reset: the same list keeps it, and another gets a new one.
$account->admin()->exec("SET GLOBAL init_connect = 'SET @a = 1'");
$aborted = fn () => run($account->admin(), "SHOW GLOBAL STATUS LIKE 'Aborted_clients'")->fetchColumn(1);
[$pool, $before] = [$account->pool(1, $native + ['timeout' => 20]), $aborted()];
same([$borrow($pool, $zone, $names), $borrow($pool, $zone, $names)], array_fill(0, 2, "+01:00 latin1 $own"));
same($pool->stats()['created'], 1);
same([$borrow($pool, $zone), $borrow($pool)], ["+01:00 utf8mb4 $own", "SYSTEM utf8mb4 $own"]);
same([$pool->stats()['created'], $pool->stats()['broken'], $aborted()], [3, 0, $before]);
$borrow($pool, $zone);
throws(PDOException::class, '1044', fn () => $borrow($pool, 'USE mysql'));
echo 'ok';
?>
--EXPECT--
ok
