--TEST--
Errors, connecting, quoting and local files behave as with pdo_mysql
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$dsn = $account->dsn();
[$port, $socket] = [$account->server->port, $account->server->socket()];
$schema = "DROP TABLE IF EXISTS a; CREATE TABLE a (u INT UNIQUE, s VARCHAR(3)); INSERT INTO a VALUES (1, 'a')";
$try = Differential::outcome(...);
$fails = fn (string $sql, ?array $values = null) => fn (PDO $pdo) => run($pdo, $sql, $values)->fetchAll();
$killed = fn (callable $then) => function (PDO $pdo) use ($account, $then) {
    $pdo->beginTransaction();
    $account->kill(id($pdo));
    return $then($pdo);
};
$inMode = fn (int $mode) => function (PDO $pdo) use ($mode) {
    $pdo->setAttribute(PDO::ATTR_ERRMODE, $mode);
    $insert = $pdo->prepare('INSERT INTO a (u) VALUES (?)');
    return [
        [$pdo->exec('DELETE FROM nope'), $pdo->errorInfo(), $pdo->query('SELECT * FROM nope'), $pdo->errorInfo()],
        [$pdo->exec('DO 1'), $pdo->errorInfo(), $insert->execute([1]), $insert->errorInfo(), $pdo->errorCode()],
        [$insert->execute([2]), $insert->errorInfo()],
    ];
};
$connect = fn (string $dsn, string $sql = 'SELECT DATABASE(), USER()', array $options = []) => function (
    PDO $pdo,
    callable $open,
) use (
    $dsn,
    $sql,
    $options
) {
    $pdo = $open($options, $dsn);
    return [$pdo->getAttribute(PDO::ATTR_CONNECTION_STATUS), $pdo->query($sql)->fetchAll(PDO::FETCH_NUM)];
};
$charsets = 'SELECT @@character_set_client, @@character_set_results, @@collation_connection';
mkdir($allowed = temp_dir() . '/allowed');
file_put_contents("$allowed/in.txt", "2\tb\n3\tc\n");
file_put_contents("$allowed/../out.txt", "4\td\n");
symlink("$allowed/../out.txt", "$allowed/link.txt");
$load = fn (array $options, string $file) => function (PDO $pdo, callable $open) use ($options, $allowed, $file, $try) {
    $pdo = $open($options);
    $loaded = $try(fn () => $pdo->exec("LOAD DATA LOCAL INFILE '$allowed/$file' INTO TABLE a"));
    return [$loaded, one($pdo, 'SELECT COUNT(*) FROM a')];
};
$directory = [PDO::MYSQL_ATTR_LOCAL_INFILE_DIRECTORY => $allowed];
$closed = free_port();

(new Differential($account, $schema))->compare([
    'duplicate' => $fails('INSERT INTO a (u) VALUES (1)'),
    'no table' => $fails('SELECT * FROM nope'),
    'too long' => $fails("INSERT INTO a (s) VALUES ('long')"),
    'lock wait' => function (PDO $pdo, callable $open) {
        $pdo->exec('BEGIN; DELETE FROM a');
        return $open([PDO::MYSQL_ATTR_INIT_COMMAND => 'SET innodb_lock_wait_timeout = 1'])->exec('DELETE FROM a');
    },
    'SIGNAL' => $fails("SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'x'"),
    'killed, query' => $killed(fn (PDO $pdo) => [$try(fn () => id($pdo)), $try(fn () => id($pdo))]),
    'killed, commit' => $killed(fn (PDO $pdo) => $pdo->commit()),
    'killed, begin' => fn (PDO $pdo) => [$account->kill(id($pdo)), $pdo->beginTransaction()],
    'killed, local calls' => $killed(fn (PDO $pdo) => [
        $try(fn () => id($pdo)),
        $pdo->inTransaction(),
        $pdo->quote("a'"),
        $pdo->getAttribute(PDO::ATTR_SERVER_VERSION),
    ]),
    'wait_timeout' => function (PDO $pdo) use ($account) {
        [$id] = [id($pdo), $pdo->exec('SET wait_timeout = 1')];
        eventually(fn () => !in_array($id, $account->connections()));
        // mysqlnd also warns about the packet in which MySQL says goodbye.
        return @id($pdo);
    },
    'kills itself' => fn (PDO $pdo) => $pdo->exec('KILL CONNECTION_ID()'),
    'statement time' => $fails(
        Server::isMySql()
            ? 'SELECT /*+ MAX_EXECUTION_TIME(10) */ SLEEP(1) FROM a'
            : 'SET STATEMENT max_statement_time = 0.01 FOR SELECT SLEEP(1) FROM a',
    ),
    'oversized parameter' => fn (PDO $pdo) => run($pdo, 'DO ?', [str_repeat('x', (16 << 20) + 9)]),
    'silent' => $inMode(PDO::ERRMODE_SILENT),
    'warning' => $inMode(PDO::ERRMODE_WARNING),
    'empty query' => fn (PDO $pdo) => $pdo->query(' '),
    'bad password' => $connect("$dsn-wrong"),
    'unknown database' => $connect("$dsn;dbname=nope"),
    'missing socket' => $connect("mysql:unix_socket=$socket.missing"),
    'refused' => $connect("$dsn;port=$closed"),
    'bad charset' => $connect("$dsn;charset=nope"),
    'unknown key, empty database' => $connect("$dsn;what=ever;dbname="),
    'port in the host' => fn ($pdo, $open) => one($open([], str_replace(';port=', ':', $dsn)), 'SELECT @@port'),
    'localhost and a socket' => $connect("$dsn;host=localhost;unix_socket=$socket"),
    'an address and a socket' => $connect("$dsn;unix_socket=$socket"),
    'INIT_COMMAND' => $connect($dsn, 'SELECT @a', [PDO::MYSQL_ATTR_INIT_COMMAND => 'SET @a = 1']),
    'TIMEOUT bounds no query' => $connect($dsn, 'SELECT SLEEP(1.1)', [PDO::ATTR_TIMEOUT => 1]),
    'IGNORE_SPACE' => $connect($dsn, 'SELECT COUNT (*), @@sql_mode FROM a', [PDO::MYSQL_ATTR_IGNORE_SPACE => true]),
    'COMPRESS' => $connect($dsn, "SHOW STATUS LIKE 'Compression'", [PDO::MYSQL_ATTR_COMPRESS => true]),
    'no charset' => $connect($dsn, $charsets),
    'utf8' => $connect("$dsn;charset=utf8", $charsets),
    'latin1' => $connect("$dsn;charset=latin1", $charsets),
    'sql_mode' => $connect($dsn, 'SELECT @@sql_mode'),
    'LOAD DATA off' => $load([], 'in.txt'),
    'LOAD DATA on' => $load([PDO::MYSQL_ATTR_LOCAL_INFILE => true], '../out.txt'),
    'LOAD DATA inside' => $load($directory, 'in.txt'),
    'LOAD DATA outside' => $load($directory, '../out.txt'),
    'LOAD DATA by a link' => $load($directory, 'link.txt'),
    'quote' => fn (PDO $pdo) => [
        $pdo->quote("a'b\"c\\d\0\n\r\x1a%_"),
        $pdo->quote('5', PDO::PARAM_INT),
        $pdo->quote(''),
    ],
    'quote by type' => fn (PDO $pdo) => [$pdo->quote('a', PDO::PARAM_STR_NATL), $pdo->quote("\xff", PDO::PARAM_LOB)],
    'quote without backslashes' => fn (PDO $pdo) => [
        $pdo->exec("SET sql_mode = 'NO_BACKSLASH_ESCAPES'"),
        $pdo->quote("a'b\\c"),
    ],
    'quote in GBK' => fn ($pdo, $open) => array_map($open([], "$dsn;charset=gbk")->quote(...), ["\xbf\\", "\xbf'"]),
], [
    'duplicate' => '1062', 'no table' => '1146', 'too long' => '1406', 'lock wait' => '1205', 'SIGNAL' => '1644',
    'killed, commit' => '2006', 'killed, begin' => '2006', 'wait_timeout' => '2006', 'kills itself' => '70100',
    'statement time' => 'exceeded', 'oversized parameter' => '1153', 'empty query' => '1065',
    'bad password' => '1045', 'unknown database' => '1044', 'missing socket' => '2002', 'refused' => '2002',
    'bad charset' => '2019',
]);

$server = Server::launch('--character-set-server=latin1');
$other = $server->account();
$case = ['no charset' => $connect($other->dsn(), $charsets)];
(new Differential($other))->compare($case);
(new Differential($other, 'SET GLOBAL character_set_server = utf8mb4'))->compare($case);
echo 'ok';
?>
--EXPECT--
ok
