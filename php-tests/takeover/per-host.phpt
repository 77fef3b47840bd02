--TEST--
rustpool.per_host gives each server its own options, for PDO and mysqli
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Process, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
[$port, $socket, $relay] = [$account->server->port, $account->server->socket(), new Relay($account->server->port)];
$login = "dbname=$account->name;user=$account->name;password=" . Account::PASSWORD;
$mysqli = fn (...$arguments) => fn () => $account->link(...$arguments);
$ways = [
    'direct' => [fn () => new PDO($account->dsn()), $mysqli()],
    'relayed' => [fn () => new PDO($account->dsn($relay->port)), $mysqli(port: $relay->port)],
    'socket' => [fn () => new PDO("mysql:unix_socket=$socket;$login"), $mysqli(hostname: 'localhost', socket: $socket)],
];
$seen = function (string $perHost, string $takeover = '1') use ($ways): array {
    ini_set('rustpool.takeover', $takeover);
    ini_set('rustpool.per_host', $perHost);
    $read = fn ($connect) => is_pooled($link = $connect()) ? one($link, 'SELECT CONCAT_WS("", @a, @b)') : 'stock';
    return array_values(array_map(function (array $both) use ($read, $perHost) {
        same($read($both[1]), $value = $read($both[0]), $perHost);
        return $value;
    }, $ways));
};
$set = fn (string $value, string $name = 'a') => "init=SET%20@$name='$value'";
ini_set('rustpool.init', "SET @a = 'all'");
$log = capture_log();
same($seen(''), ['all', 'all', 'all']);
same($seen('off'), ['all', 'all', 'all']);
same($seen("127.0.0.1:$port?{$set('+1')}"), ['+1', 'all', 'all']);
same($seen("127.0.0.1?{$set('host')}"), ['host', 'host', 'all']);
same($seen("\n 127.0.0.1:$port?{$set('port', 'b')}&\r\n\t127.0.0.1?{$set('host')} "), ['port', 'host', 'all']);
same($seen("LocalHost?{$set('1')}&RUSTPOOL.{$set('2', 'b')}"), ['all', 'all', '12']);
same($seen("localhost?takeover=0 $socket?takeover=1 127.0.0.1:$relay->port?takeover=off"), ['all', 'stock', 'all']);
same($seen("127.0.0.1:$port?takeover=1", '0'), ['all', 'stock', 'stock']);
same($seen("[::1]:$port?takeover=0 other.example?takeover=0"), ['all', 'all', 'all']);
same($log(), []);

// A DSN that the pool would refuse, and localhost with TLS from an attribute.
ini_set('rustpool.per_host', "localhost?takeover=0 localhost:$port?takeover=1&name=over-tls&timeout=0.5");
same(is_pooled(new PDO("mysql:unix_socket=$socket;ssl_ca=/missing.pem;$login")), false);
$tls = [PDO::MYSQL_ATTR_SSL_CA => true, PDO::MYSQL_ATTR_SSL_VERIFY_SERVER_CERT => false];
attempt(fn () => new PDO("mysql:host=localhost;port=$port;$login", options: $tls));
contains(RustPool::metrics(), 'pool="over-tls"');

ini_set('rustpool.per_host', "127.0.0.1:$port?max=1&timeout=2&name=small&audit=off");
$held = $ways['direct'][0]();
foreach ([PDOException::class, mysqli_sql_exception::class] as $index => $class) {
    throws($class, 'small: no connection within 2 s (1 of 1 in use', $ways['direct'][$index]);
    same(count([$ways['relayed'][$index](), $ways['relayed'][$index]()]), 2);
}

$cases = [
    'db' => 'entry 1: it has no ? after a host',
    'a?max=1 b?max = 2' => 'entry 2: an option has no =',
    'db?' => 'entry 1: it has no option',
    'db?hostmax=4' => '"hostmax" is not an option here; those are takeover, max, name,',
    'db?password=secret' => '"password" is not an option here',
    'db?host_max=0' => 'entry 1: host_max must be a whole number from 1 to 10000',
    'a?max=1,b?max=2' => 'entry 1: max must be a whole number',
    'db?max=1 DB?max=2' => 'entry 2: its server has max twice',
    'a,b?max=1' => 'must begin with one host',
    'mysql://app:secret@db/shop?max=1' => 'must begin with one host',
    'db:0?max=1' => 'must begin with one host',
    str_repeat('a', 70_000) => 'is 70000 bytes long; the limit is 65536',
];
foreach ($cases as $text => $part) {
    ini_set('rustpool.per_host', $text);
    lacks(throws(PDOException::class, $part, $ways['direct'][0])->getMessage(), 'secret');
    throws(mysqli_sql_exception::class, $part, $ways['direct'][1]);
}
ini_set('rustpool.per_host', '');

$start = function (string $lines) use ($account): string {
    file_put_contents(($dir = temp_dir()) . '/more.ini', "rustpool.takeover = 1\n$lines");
    $code = 'echo json_encode(attempt(fn () => is_pooled(new PDO(getenv("DSN")))) === false);';
    return Process::output(Process::php($code), ['PHP_INI_SCAN_DIR' => $dir, 'DSN' => $account->dsn()]);
};
same($start("rustpool.per_host = \"a?max=1\n    127.0.0.1?takeover=0\""), 'true');
same($start("rustpool.per_host[] = \"a?max=1\"\nrustpool.per_host[] = \"127.0.0.1?takeover=0\""), 'true');
contains($start('rustpool.per_host = "a?max=0"'), 'PHP Startup: rustpool.per_host, entry 1: max must be');
echo 'ok';
?>
--EXPECT--
ok
