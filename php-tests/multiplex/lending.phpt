--TEST--
A PDO needs no connection between statements, takes its own back for free, and outlives a timeout
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id SERIAL, n INT)');
$options = ['multiplex' => true, 'timeout' => 60, 'name' => 'shop', PDO::ATTR_EMULATE_PREPARES => false];
$pool = $account->pool(4, $options);
$pool->warm(4);

$all = array_map(fn ($n) => $pool->get($n === 9 ? 2 : null), range(0, 499));
$statements = array_map(fn ($pdo) => $pdo->prepare('INSERT INTO t (n) VALUES (?)'), $all);
array_map(fn ($statement, $n) => $statement->execute([$n]), $statements, array_keys($all));
same(array_map(fn ($pdo) => one($pdo, 'SELECT n FROM t WHERE id = LAST_INSERT_ID()'), $all), range(0, 499));
stats_become($pool, ['in_use' => 0, 'created' => 4]);

$questions = fn (PDO $pdo) => array_sum($pdo
    ->query("SHOW SESSION STATUS WHERE Variable_name IN ('Questions', 'Com_admin_commands')")
    ->fetchAll(PDO::FETCH_COLUMN, 1));
[, $before] = [$statements[0]->execute([0]), $questions($all[0])];
array_map(fn () => $statements[0]->execute([0]), range(1, 10));
same($questions($all[0]) - $before, 11, 'nothing between its own statements');

$line = __LINE__ + 1;
array_map(fn ($pdo) => $pdo->beginTransaction(), array_slice($all, 0, 3));
$all[3]->exec('DO @a := 1');
$all[9]->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_SILENT);
$message = 'shop: no connection within 2 s (4 of 4 in use, 1 waiting; pinned by a transaction at '
    . __FILE__ . ":$line (3 times), a variable at " . __FILE__ . ':' . ($line + 1) . '; taken at ';
throws(RustPool\TimeoutException::class, $message, fn () => $statements[9]->execute([-1]));
same([$pool->get()->quote("'"), $pool->get()->inTransaction()], ["'\\''", false]);
same($pool->get()->getAttribute(PDO::ATTR_SERVER_VERSION), one($account->admin(), 'SELECT VERSION()'));
$all[0]->commit();
same([one($all[9], 'SELECT LAST_INSERT_ID()'), $statements[9]->execute([-1])], [10, true]);
same(one($account->admin(), 'SELECT COUNT(*) FROM t WHERE n = -1'), 1);
$pool->put($all[9]);
throws(PDOException::class, 'was returned to the pool', fn () => $statements[9]->execute([-1]));
unset($all, $statements);
stats_become($pool, ['in_use' => 0, 'idle' => 4, 'timeouts' => 1]);

// A pinned PDO in a garbage cycle is collected during the wait.
$pool = $account->pool(1, ['multiplex' => true, 'timeout' => 60]);
$cycle = (object) ['pdo' => $pool->get()];
[$cycle->self, $pdo] = [$cycle, $pool->get()];
$cycle->pdo->beginTransaction();
unset($cycle);
same(one($pdo, 'SELECT 1'), 1);

// A connection that dies while it is offered costs only a PDO whose insert id was still on it.
$pool = $account->pool(1, ['multiplex' => true]);
[$reader, $writer] = [$pool->get(), $pool->get()];
$reader->exec("SET time_zone = '+01:00'");
$account->kill(present_id($reader));
usleep(150000);
same(one($reader, 'SELECT @@time_zone'), '+01:00');
[$id] = [present_id($writer), $writer->exec('INSERT INTO t () VALUES ()')];
$account->kill($id);
same(one($reader, 'SELECT @@time_zone'), '+01:00');
throws(PDOException::class, '2006 MySQL server has gone away', fn () => present_id($writer));

$account->admin()->exec("ALTER USER $account->name IDENTIFIED BY 'changed'");
$pool->drain();
$late = $pool->get();
throws(PDOException::class, '1045', fn () => present_id($late));
throws(PDOException::class, '[1045]', $pool->get(...));
$account->admin()->exec("ALTER USER $account->name IDENTIFIED BY '" . Account::PASSWORD . "'");
same(one($late, 'SELECT 1'), 1);
echo 'ok';
?>
--EXPECT--
ok
