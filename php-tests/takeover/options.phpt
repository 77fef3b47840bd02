--TEST--
The takeover reads DSNs, options and ini settings as pdo_mysql does
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Process, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$dsn = $account->dsn();
$session = "SELECT DATABASE(), @@collation_connection, @@sql_mode, @@autocommit, @a,
    (SELECT variable_value FROM " . (Server::isMySql() ? 'performance' : 'information')
    . "_schema.session_status WHERE variable_name = 'Ssl_cipher')";
$cases = $errors = [];
$tails = [
    'sslmode=prefer', 'sslmode=disable', 'Charset=latin1', 'charset =latin1', ' charset=latin1', 'junk;charset=latin1',
    'charset=UTF8', 'charset=binary', 'DBNAME=nope', 'x=a;;charset=latin1', "x=a\0;charset=latin1", 'charset=utf-8',
];
foreach ($tails as $tail) {
    $cases[$tail] = fn ($pdo, $open) => $open([], "$dsn;$tail")->query($session)->fetch(PDO::FETCH_NUM);
}
$read = fn (array $options) => function ($pdo, $open) use ($options, $session) {
    $pdo = $open($options);
    $code = $pdo->errorCode();
    $readBack = fn ($attribute) => Differential::outcome(fn () => $pdo->getAttribute($attribute));
    $twice = Differential::outcome(fn () => $pdo->exec('DO 1; DO 2'));
    return [$code, array_map($readBack, array_filter(array_keys($options), 'is_int')), $twice, one($pdo, $session)];
};
$values = [
    'anything' => [null, true, 0, -1, 1.5, '', 'yes', '1x', []],
    'scalar' => [null, true, 1.5, '', 'relative/path', new SplFileInfo('/some/where')],
    'flag' => [true, false, 0, 2],
    'number' => [true, 0, '1', PDO::PARAM_STR_NATL],
];
$attributes = [
    'anything' => [
        PDO::ATTR_PREFETCH, PDO::ATTR_TIMEOUT, PDO::ATTR_CURSOR, PDO::ATTR_DRIVER_NAME, PDO::ATTR_MAX_COLUMN_LEN, 4242,
        PDO::MYSQL_ATTR_LOCAL_INFILE, PDO::MYSQL_ATTR_COMPRESS, PDO::MYSQL_ATTR_MULTI_STATEMENTS, 'name',
    ],
    'scalar' => [PDO::MYSQL_ATTR_LOCAL_INFILE_DIRECTORY],
    'flag' => [PDO::ATTR_AUTOCOMMIT, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, PDO::ATTR_STRINGIFY_FETCHES],
    'number' => [PDO::ATTR_DEFAULT_STR_PARAM],
];
foreach ($attributes as $kind => $some) {
    foreach ($some as $attribute) {
        foreach ($values[$kind] as $index => $value) {
            $cases["$attribute, value $index"] = $read([$attribute => $value]);
        }
    }
}
$cases['a comma for =>'] = $read([PDO::ATTR_ERRMODE, PDO::ERRMODE_EXCEPTION]);
$cases['init first'] = $read([PDO::ATTR_AUTOCOMMIT => 0, PDO::MYSQL_ATTR_INIT_COMMAND => 'SET @a = @@autocommit']);
$cases['bad init'] = $read([PDO::MYSQL_ATTR_INIT_COMMAND => 'SET NAMES nope']);
(new Differential($account))->compare($cases, ['charset=utf-8' => '2019', 'bad init' => '1115']);

ini_set('rustpool.takeover', '1');
same((new PDO($dsn, options: [PDO::ATTR_CASE => PDO::CASE_UPPER]))->errorCode(), null);
$isEncrypted = fn (string $tail) => (new PDO("$dsn;$tail"))->query($session)->fetch(PDO::FETCH_NUM)[5] > '';
same(array_map($isEncrypted, ['ssl_mode=required', 'SSL-Mode=REQUIRED', 'sslmode=require']), [true, true, true]);
contains((new PDO("$dsn;x=\xe9"))->getAttribute(PDO::ATTR_CLIENT_VERSION), 'mysqlnd');
throws(PDOException::class, 'UTF-8', fn () => new PDO("$dsn;x=\xe9;ssl_mode=required"));

$slow = 'echo attempt(fn () => (new PDO(getenv("DSN")))->query("SELECT SLEEP(100)"))->getMessage();';
foreach ([0, 1] as $takeover) {
    $command = Process::php($slow, ['mysqlnd.net_read_timeout' => 1, 'rustpool.takeover' => $takeover]);
    same(Process::output($command, ['DSN' => $dsn]), 'SQLSTATE[HY000]: General error: 2006 MySQL server has gone away');
}

if (Server::isMySql()) {
    $login = 'echo attempt(fn () => new PDO(getenv("DSN")))->getMessage();';
    $command = Process::php($login, ['mysqlnd.sha256_server_public_key' => '/missing.pem', 'rustpool.takeover' => 1]);
    contains(Process::output($command, ['DSN' => account()->dsn()]), "Cannot read the server's public key");
}
echo 'ok';
?>
--EXPECT--
ok
