--TEST--
A deadlock is raised also when it meets a prepare that the application did not ask for at that moment
--FILE--
<?php
use RustPool\Testing\{Process, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE a (id INT); CREATE TABLE b (id INT)');
$read = 'SELECT id FROM a WHERE id = ?';

// The rival holds `a` and waits for `b`, which the transaction has written to.
$undone = function (callable $before, callable $meet) use ($account, $read) {
    $pdo = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => false, 'name' => uniqid()])->get();
    $pdo->prepare($read);
    $pdo->beginTransaction();
    $pdo->exec('INSERT INTO b VALUES (1)');
    $kept = $before($pdo);
    $code = '(new RustPool(getenv("DSN")))->get()->exec("RENAME TABLE a TO c, b TO a, c TO b");';
    $rival = new Process(Process::php($code), null, ['DSN' => $account->dsn()]);
    $waits = "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%metadata lock' AND db = DATABASE()";
    eventually(fn () => one($account->admin(), $waits));
    $meet($pdo);
    same([$pdo->rollBack(), $rival->wait()], [true, 0]);
    same($pdo->query('SELECT * FROM a UNION SELECT * FROM b')->fetchAll(), []);
};
$raises = fn (callable $work) => fn (PDO $pdo) => throws(PDOException::class, '1213', fn () => $work($pdo));

// On MySQL the last of these puts off all reads from the second on, which are then prepared again.
$many = array_map(fn ($n) => ['SELECT ' . ($n >> 1) . ' + ?', [$n % 2 ? '-1' : '1']], range(0, 1997));
foreach ([[], ['SELECT 1'], ['SELECT nope FROM b'], ['SELECT 1', 'SELECT nope FROM b'], $many] as $others) {
    $undone(fn () => null, $raises(fn (PDO $pdo) => $pdo->pipeline([...$others, 'SELECT * FROM a', ...$others])));
}

// The cache has answered the prepare, which is made up for, as it clears a warning.
$skip = function (PDO $pdo) use ($read) {
    $pdo->exec('DO 1 / 0');
    return $pdo->prepare($read);
};
$undone($skip, $raises(fn (PDO $pdo) => $pdo->exec('DO 1')));
$undone($skip, fn () => null);

// A timeout there leaves the transaction whole, so it is not raised.
$pdo = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => false, 'init' => ['SET lock_wait_timeout = 1']])->get();
$pdo->prepare($read);
$pdo->exec('BEGIN; INSERT INTO b VALUES (2)');
$kept = $skip($pdo);
$account->admin()->exec('LOCK TABLE a WRITE');
same($pdo->commit(), true);
$account->admin()->exec('UNLOCK TABLES');
same($pdo->exec('DELETE FROM b'), 1);

// On MySQL a statement from the cache is prepared anew before the session changes.
if (Server::isMySql()) {
    $undone(fn (PDO $pdo) => $pdo->prepare($read), $raises(fn (PDO $pdo) => $pdo->exec("SET time_zone = '+01:00'")));
}
echo 'ok';
?>
--EXPECT--
ok
