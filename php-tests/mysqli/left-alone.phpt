--TEST--
A link that no pool can serve is left to mysqli and logged once, and rustpool.mysqli=0 leaves all
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\{Process, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$log = capture_log();
$odd = $account->addDatabase('é;b=');
same(one($link = $account->link(database: $odd), 'SELECT DATABASE()'), $odd);
same(is_pooled($account->link(database: $odd)), true);

$account->admin()->exec("CREATE DATABASE ` $account->name`; GRANT ALL ON ` $account->name`.* TO $account->name");
$proxy = new Relay($account->server->port);
$proxy->playProxySql();
$cases = [
    'ProxySQL' => fn () => $account->link(port: $proxy->port),
    'expired passwords' => fn () => $account->link([MYSQLI_OPT_CAN_HANDLE_EXPIRED_PASSWORDS => 1]),
    'outer white space' => fn () => $account->link(database: " $account->name"),
];
foreach ($cases as $reason => $connect) {
    foreach ([1, 0] as $count) {
        same([is_pooled($link = $connect()), one($link, 'SELECT 1')], [false, '1']);
        same(count($lines = $log()), $count, $reason);
        $count && contains($lines[0], 'the mysqli link at ') . contains($lines[0], $reason);
    }
}
throws(mysqli_sql_exception::class, 'Access denied', fn () => $account->link(password: "s3cret\xff"));
contains($line = $log()[0], 'option "password" must be a UTF-8 string');
lacks($line, 's3cret');

// The same object may be pooled for one connect and not for the next.
$link = mysqli_init();
$login = ['127.0.0.1', $account->name, $account::PASSWORD, $account->name, $account->server->port];
$link->options(MYSQLI_INIT_COMMAND, 'SELECT * FROM later');
throws(mysqli_sql_exception::class, 'later', fn () => $link->real_connect(...$login));
same(in_array(['in_use'], listed("$account->name@127.0.0.1:$login[4]/$account->name", 'state')), false);
$account->admin()->exec('CREATE TABLE later (n INT)');
ini_set('rustpool.mysqli', '0');
$link->real_connect(...$login);
same([one($link, 'SELECT 2'), is_pooled($account->link())], ['2', false]);
same(is_pooled(new PDO($account->dsn())), true);
same($log(), []);

// It loads without mysqli or mysqlnd, and before them.
$library = getenv('RUSTPOOL_LIBRARY');
foreach ([['pdo', $library], ['pdo', 'mysqlnd', $library], [$library, 'mysqlnd', 'mysqli', 'pdo']] as $extensions) {
    $flags = array_map(fn (string $extension) => "-dextension=$extension", $extensions);
    $about = Process::output([PHP_BINARY, '-n', ...$flags, '-drustpool.takeover=1', '--ri', 'rustpool']);
    contains($about, 'RustPool => enabled');
    same(str_contains($about, 'mysqli => pooled'), in_array('mysqli', $extensions));
}

// A mistake in php.ini does not turn the pool off in silence.
ini_set('rustpool.mysqli', 'perhaps');
throws(mysqli_sql_exception::class, 'rustpool.mysqli must be true or false', $account->link(...));
ini_set('rustpool.mysqli', 'On');
ini_set('rustpool.timeout', 'soon');
throws(mysqli_sql_exception::class, 'option "timeout" must be', $account->link(...));
echo 'ok';
?>
--EXPECT--
ok
