--TEST--
Whatever a borrower does to the session, the next one sees a clean one, with or without a session tracker
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

[$account, $other] = [account(), account()];
$name = $account->name;
$admin = $account->admin();
$admin->exec("GRANT ALL ON $other->name.* TO $name; CREATE ROLE r$name; GRANT r$name TO $name");
$admin->exec(Server::isMySql() ? "GRANT RELOAD ON *.* TO $name" : "GRANT RELOAD ON *.* TO $name; SET sql_mode = ''");
$admin->exec('CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT); CREATE TABLE noisy (id INT)');
$admin->exec('CREATE PROCEDURE p() SET @a = 1');
$admin->exec('CREATE PROCEDURE q() BEGIN SET @a = 1; SELECT 1; SELECT 2; END');
$admin->exec('CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN SET @a = 1; RETURN 1; END');
$admin->exec('CREATE TRIGGER g BEFORE INSERT ON noisy FOR EACH ROW SET @a = 1');

$fails = fn (PDO $pdo, string $sql) => attempt(fn () => $pdo->query($sql))->errorInfo[1] ?? null;
$view = fn (PDO $pdo) => [
    $pdo->lastInsertId(),
    $pdo->inTransaction(),
    $pdo->query('SHOW WARNINGS')->fetchAll(),
    $pdo->query("SELECT @a, @@time_zone, @@character_set_client, @@collation_connection, @@autocommit, @@sql_mode,
        DATABASE(), CURRENT_ROLE(), LAST_INSERT_ID(), IS_USED_LOCK('$name'), (SELECT COUNT(*) FROM t)")->fetch(3),
    $pdo->quote("\xbf\\'"),
    array_map(fn ($sql) => $fails($pdo, $sql), ['SELECT * FROM tmp', 'EXECUTE s', 'HANDLER t CLOSE', 'DELETE FROM t']),
    $admin->exec('SET lock_wait_timeout = 5; LOCK TABLES t WRITE; UNLOCK TABLES'),
];
$messes = [
    ['SET @a = 1'], ["SET time_zone = '+03:00'"], ['SET NAMES gbk'], ['SET autocommit = 0', 'INSERT INTO t VALUES ()'],
    ["SET sql_mode = 'NO_BACKSLASH_ESCAPES'"], ["USE $other->name"], ['CREATE TEMPORARY TABLE tmp (a INT)'],
    ["PREPARE s FROM 'DO 1'"], ['BEGIN', 'INSERT INTO t VALUES ()'], ['LOCK TABLES t READ'], ['CALL p()'], ['CALL q()'],
    ['BEGIN', 'CREATE TABLE IF NOT EXISTS ddl (a INT)', 'SET @a = 1'], ['INSERT INTO noisy VALUES (1)'],
    ['SELECT @a := 1'], ['SELECT 1 INTO @a'], ["SELECT GET_LOCK('$name', 0)"], ['HANDLER t OPEN'],
    ['FLUSH TABLES t WITH READ LOCK'], ['SET TRANSACTION READ ONLY'], ['SELECT f()'], ["SET ROLE r$name"],
    ['SELECT f(), (SELECT 1 UNION SELECT 2)'], ['SELECT 1 / 0'], ['SELECT nope'], ['SELECT LAST_INSERT_ID(7)'],
    ['INSERT INTO t VALUES ()', 'DELETE FROM t'], ['BEGIN', 'SELECT * FROM t FOR UPDATE'], ['SELECT 1; SET @a = 1'],
    ["XA START '$name'", 'INSERT INTO t VALUES ()'], ['SELECT 1 /*!, @a := 1 */'], ['BEGIN', 'COMMIT AND CHAIN'],
    ['SET session_track_state_change = 0', 'SET @a = 1'], ['START TRANSACTION READ ONLY'],
    ['CREATE TEMPORARY TABLE tmp (a INT)', 'SELECT * FROM tmp'],
];
$proxy = new Relay($account->server->port);
$proxy->hideTracker();
$ways = [
    [true, null, 'always'], [false, $proxy->port, 'always'],
    [true, null, 'auto'], [false, null, 'auto'], [true, $proxy->port, 'auto'], [false, $proxy->port, 'auto'],
];
foreach ($ways as [$emulate, $port, $reset]) {
    $pool = new RustPool($account->dsn($port), 1, [PDO::ATTR_EMULATE_PREPARES => $emulate, 'reset' => $reset]);
    $clean = $view($pool->dedicated());
    foreach ($messes as $mess) {
        $pdo = $pool->get();
        $errors = array_filter(array_map(fn ($sql) => $fails($pdo, $sql), $mess));
        same(array_diff($errors, [1054, 1242, ...($emulate ? [] : [1064])]), [], $mess[0]);
        $pool->put($pdo);
        same($pool->with($view), $clean, implode('; ', $mess));
    }
}
echo 'ok';
?>
--EXPECT--
ok
