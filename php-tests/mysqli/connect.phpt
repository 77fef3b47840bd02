--TEST--
Each of mysqli's ways to connect borrows the same connection, and finds it clean
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
rustpool.max=1
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

class Child extends mysqli
{
}

$account = account();
[$name, $port] = [$account->name, $account->server->port];
$login = [$name, Account::PASSWORD, $name];
$connected = function (mysqli $link, callable $connect) {
    $connect($link);
    return $link;
};
$byDefaults = function (string $host) use ($name, $port) {
    $defaults = ['host' => $host, 'user' => $name, 'pw' => Account::PASSWORD, 'port' => "$port"];
    array_map(fn ($key) => ini_set("mysqli.default_$key", $defaults[$key]), array_keys($defaults));
    return new mysqli(database: $name);
};
$ways = [
    'new' => fn ($host) => new mysqli($host, ...$login, port: $port),
    'a child class' => fn ($host) => new Child($host, ...$login, port: $port),
    'mysqli_connect' => fn ($host) => mysqli_connect($host, ...$login, port: $port),
    'a closure' => fn ($host) => mysqli_connect(...)($host, ...$login, port: $port),
    'connect' => fn ($host) => $connected(new mysqli(), fn ($it) => $it->connect($host, ...$login, port: $port)),
    'real_connect' => fn ($host) => $account->link(hostname: $host),
    'mysqli_real_connect' => fn ($host) => $connected(mysqli_init(), fn ($it) => mysqli_real_connect(
        $it,
        "$host:$port",
        ...$login,
    )),
    'again' => fn ($host) => $connected($account->link(), fn ($it) => $it->connect("$host:$port", ...$login)),
    'the defaults' => $byDefaults,
];
$link = $ways['new']('p:127.0.0.1');
same(mysqli_get_links_stats(), ['total' => 1, 'active_plinks' => 1, 'cached_plinks' => 0]);
$link->close();
same(mysqli_get_links_stats(), ['total' => 0, 'active_plinks' => 0, 'cached_plinks' => 0]);

$id = id(new PDO($account->dsn()));
foreach (['127.0.0.1', 'p:127.0.0.1'] as $host) {
    foreach ($ways as $way => $connect) {
        $link = $connect($host);
        same([is_pooled($link), $link->thread_id, id($link)], [true, $id, $id], "$way, $host");
        same(one($link, "SELECT CONCAT_WS(',', @left, @@character_set_client, DATABASE())"), "utf8mb4,$name", $way);
        $link->set_charset('latin1');
        $link->query("SET @left = 1");
        $link->select_db('information_schema');
        $link->begin_transaction();
        $way === 'new' ? $link->close() : $link = null;
    }
}

// A `p:` link has its own options, and none of the last one's.
$options = [MYSQLI_INIT_COMMAND => 'SET @own = 7', MYSQLI_OPT_INT_AND_FLOAT_NATIVE => 1];
foreach ([$options, $options, []] as $given) {
    same(one($account->link($given, hostname: 'p:127.0.0.1'), 'SELECT @own'), $given ? 7 : null);
}

// Flags and options that shape a login hold after a reset too.
$account->admin()->exec('CREATE TABLE t SELECT 1 n');
$shown = function (mysqli $link) {
    $link->query('UPDATE t SET n = 1');
    $variables = "SELECT CONCAT_WS(',', @@sql_mode, @@wait_timeout = @@interactive_timeout, @@collation_connection)";
    return [
        $link->affected_rows, $link->info, one($link, $variables), $link->character_set_name(),
        $link->query("SHOW SESSION STATUS LIKE 'Compression'")->fetch_column(1), $link->server_info, $link->host_info,
        $link->protocol_version, $link->query("SELECT 'a'")->fetch_field()->charsetnr,
    ];
};
$variants = [
    [[], []],
    [[], ['flags' => MYSQLI_CLIENT_FOUND_ROWS | MYSQLI_CLIENT_COMPRESS | MYSQLI_CLIENT_IGNORE_SPACE]],
    [[MYSQLI_SET_CHARSET_NAME => 'utf8mb4'], []],
    [[MYSQLI_SET_CHARSET_NAME => 'latin1', MYSQLI_OPT_CONNECT_TIMEOUT => 30], ['database' => null]],
    [[], ['hostname' => 'localhost', 'socket' => $account->server->socket()]],
];
foreach ($variants as [$options, $arguments]) {
    $seen = [];
    foreach (['0', '1', '1', '1'] as $takeover) {
        ini_set('rustpool.takeover', $takeover);
        $link = $account->link($options, ...$arguments);
        same(is_pooled($link), (bool) $takeover);
        $link->select_db($name);
        $seen[] = $shown($link);
        $link->close();
    }
    same(array_slice($seen, 1), array_fill(0, 3, $seen[0]));
}

$refused = throws(mysqli_sql_exception::class, 'Access denied', fn () => $account->link(password: 'wrong'));
same([$refused->getCode(), mysqli_connect_errno()], [1045, 1045]);
echo 'ok';
?>
--EXPECT--
ok
