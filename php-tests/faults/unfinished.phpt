--TEST--
Only a plain read is abandoned: other work runs to its end, however the borrower leaves
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$rows = numbers(getenv('RUSTPOOL_VALGRIND') ? 3000 : 30000, "REPEAT('x', 1000)");
$admin->exec("CREATE TABLE t (n INT); CREATE PROCEDURE p(pause FLOAT)
    BEGIN $rows; DO SLEEP(pause); SELECT REPEAT('y', 9000000); INSERT INTO t VALUES (1); END");
$count = fn () => one($admin, 'SELECT COUNT(*) FROM t');
$expected = 0;
$unbuffered = [PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false];
foreach ([[], [PDO::ATTR_EMULATE_PREPARES => false, PDO::MYSQL_ATTR_COMPRESS => true]] as $options) {
    $pool = $account->pool(1, $options + $unbuffered + ['timeout' => 120]);
    $id = $pool->with(id(...));
    run($pool->get(), 'CALL p(0)')->fetch();
    same($count(), ++$expected, 'done when the statement is freed');
    $pool->with(fn (PDO $pdo) => $statement = run($pdo, 'CALL p(0)'));
    same([$pool->with(id(...)), $count()], [$id, ++$expected], 'done before the next borrower');
    $statement = run($pdo = $pool->dedicated(), 'CALL p(0)');
    $pool->put($pdo);
    becomes($count, ++$expected);
}

// The pause is longer than both connect_timeout and the time that an exit gives to goodbyes.
$start = '$pool = new RustPool(getenv("DSN"), 1, ["connect_timeout" => 1, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]);
    $statement = ($pdo = $pool->get())->query("CALL p(1.5)");';
foreach (['$pool->put($pdo);', 'exit;', 'trigger_error("fatal", E_USER_ERROR);'] as $end) {
    Process::run(Process::php($start . $end), ['DSN' => $account->dsn()]);
    same($count(), ++$expected, $end);
}

$tooLarge = '$pdo = (new RustPool(getenv("DSN")))->get();
    throws(PDOException::class, "memory_limit", fn () => $pdo->query("CALL p(0)"));
    echo one($pdo, "SELECT COUNT(*) FROM t");';
$command = Process::php($tooLarge, ['memory_limit' => '8M']);
same(Process::output($command, ['DSN' => $account->dsn()]), (string) ++$expected);
$admin->exec("CREATE PROCEDURE fails() BEGIN $rows; SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END");
$failing = Process::php(strtr($tooLarge, ['memory_limit' => '1213', 'p(0)' => 'fails()']), ['memory_limit' => '2M']);
same(Process::output($failing, ['DSN' => $account->dsn()]), (string) $expected, 'an error among skipped rows');

$limited = account('WITH MAX_USER_CONNECTIONS 1');
$limited->admin()->exec('CREATE TABLE t (n INT); INSERT INTO t VALUES (0); BEGIN; SELECT * FROM t FOR UPDATE');
$blocked = fn () => $limited->pool(1, ['read_timeout' => 1])->get()->exec('UPDATE t SET n = 1');
throws(PDOException::class, 'may still run', $blocked);
echo 'ok';
?>
--EXPECT--
ok
