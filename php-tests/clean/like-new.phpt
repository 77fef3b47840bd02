--TEST--
All that a session can show is as on a new connection, also for accounts with limits and roles
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--performance-schema=ON', '--character-set-server=latin1');
$view = function (PDO $pdo) {
    $mine = 'WHERE thread_id =
        (SELECT thread_id FROM performance_schema.threads WHERE processlist_id = CONNECTION_ID())';
    $queries = [
        'SELECT ROW_COUNT(), LAST_INSERT_ID(), CURRENT_ROLE(), DATABASE(), @@warning_count', 'SHOW GRANTS',
        'SELECT query FROM information_schema.optimizer_trace', 'SELECT * FROM information_schema.enabled_roles',
        'SHOW PROFILES', 'XA RECOVER', "SELECT variable_name FROM performance_schema.user_variables_by_thread $mine",
        "SHOW STATUS WHERE variable_name IN ('Compression', 'Ssl_cipher')",
        "SHOW VARIABLES WHERE variable_name
            NOT REGEXP '^(session_track|timestamp|pseudo_thread|statement_id|rand_seed)'",
        Server::isMySql() ? "SELECT resource_group FROM performance_schema.threads $mine" : 'SELECT LASTVAL(s)',
    ];
    return array_combine($queries, array_map(fn ($sql) => $pdo->query($sql)->fetchAll(PDO::FETCH_NUM), $queries));
};
$open = function (string $dsn, bool $isOurs) {
    ini_set('rustpool.takeover', $isOurs ? '1' : '0');
    return new PDO($dsn);
};
ini_set('rustpool.max', '1');
Server::isMySql() && $server->admin()->exec('CREATE RESOURCE GROUP slow TYPE = USER');
$messes = [
    'SET @a = 1', 'SET NAMES gbk, character_set_results = NULL', 'SET ROLE NONE', 'SET profiling = 1; SELECT 1',
    "SET optimizer_trace = 'enabled=on'; SELECT * FROM t", "XA START 'x'; INSERT INTO t VALUES (); XA END 'x'",
    'SET timestamp = 5, insert_id = 7; SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY',
    Server::isMySql() ? 'SET RESOURCE GROUP slow' : 'SET max_statement_time = 1; DO NEXTVAL(s)',
];
$limits = ['', 'WITH MAX_USER_CONNECTIONS 9', ...Server::isMySql() ? [] : ['WITH MAX_STATEMENT_TIME 7']];
foreach ([...array_map(fn ($it) => [$it, ''], $limits), ['', 'SET NAMES utf8mb4, autocommit = 0, @a = 2']] as $case) {
    [$limit, $initConnect] = $case;
    [$account, $to] = [$server->account($limit), Server::isMySql() ? 'TO' : 'FOR'];
    $name = $account->name;
    $account->admin()->exec("SET GLOBAL init_connect = '$initConnect'; CREATE TABLE t (n SERIAL); CREATE ROLE r$name;
        GRANT SELECT ON performance_schema.* TO $name; GRANT r$name TO $name; SET DEFAULT ROLE r$name $to $name;"
        . (Server::isMySql() ? "GRANT RESOURCE_GROUP_USER, XA_RECOVER_ADMIN ON *.* TO $name" : 'CREATE SEQUENCE s'));
    // The second database has another collation than the server, which a reset alone does not bring back.
    $other = $account->addDatabase('b');
    $account->admin()->exec("ALTER DATABASE $other CHARSET utf8mb4; CREATE TABLE $other.t (n SERIAL);"
        . (Server::isMySql() ? '' : "CREATE SEQUENCE $other.s"));
    foreach ([$account->dsn(), $account->dsn(database: $other) . ';charset=utf8'] as $dsn) {
        $new = $view($open($dsn, false));
        foreach (['DO 0', 'DO 0', ...$messes] as $mess) {
            $open($dsn, true)->query($mess)->closeCursor();
            foreach ($view($open($dsn, true)) as $sql => $rows) {
                $differing = array_filter($rows, fn ($row) => !in_array($row, $new[$sql], true));
                same([$differing, count($rows)], [[], count($new[$sql])], "$limit $initConnect, $mess, $sql");
            }
        }
    }
}
same(one($open($account->dsn(), true), 'SELECT @@character_set_client'), 'utf8mb4', 'as init_connect has set it');
$server->admin()->exec("SET GLOBAL init_connect = ''");

$account = $server->account('WITH MAX_UPDATES_PER_HOUR 3');
$account->admin()->exec('CREATE TABLE t (n INT)');
$write = fn () => $account->pool(1)->get()->exec('INSERT INTO t VALUES (1); SET @a = 1');
throws(PDOException::class, '1226', fn () => array_map($write, range(1, 5)));

$account = $server->account(Server::isMySql() ? '' : 'WITH MAX_STATEMENT_TIME 7');
$pool = $account->pool(1);
same($pool->with(id(...)), $pool->with(id(...)), 'restored, not closed');
echo 'ok';
?>
--EXPECT--
ok
