--TEST--
A TLS connection moves alive, and only to a process that would have opened the same
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pcntl');
?>
--FILE--
<?php
use RustPool\Testing\{Certificates, Worker};

require __DIR__ . '/../support/bootstrap.php';

$ca = Certificates::path('ca.pem');
$plain = ['host_max' => 1, 'timeout' => 30];
$start = fn ($account, array $options, array $env = [], array $ini = []) => new Worker(
    $account,
    1,
    $options + $plain,
    $ini,
    $env + ['DSN' => $account->dsn(host: 'localhost') . ';ssl_mode=verify_identity'],
);
// Many records in each direction.
$request = '$pool->with(fn ($pdo) => [id($pdo), $pdo->query("SHOW STATUS LIKE \'Ssl_cipher\'")->fetchColumn(1),
    run($pdo, "SELECT ?", [$text = bin2hex(random_bytes(100_000))])->fetchColumn() === $text])';
$suites = [
    'TLS_AES_128_GCM_SHA256', 'TLS_AES_256_GCM_SHA384', 'TLS_CHACHA20_POLY1305_SHA256',
    'ECDHE-RSA-AES128-GCM-SHA256', 'ECDHE-RSA-AES256-GCM-SHA384', 'ECDHE-RSA-CHACHA20-POLY1305',
];
foreach ($suites as $at => $suite) {
    $account = account('REQUIRE SSL');
    $options = [PDO::MYSQL_ATTR_SSL_CA => $ca, PDO::MYSQL_ATTR_SSL_CIPHER => $suite];
    $options += [PDO::MYSQL_ATTR_COMPRESS => $at % 2 === 1];
    $pair = [$start($account, $options), $start($account, $options)];
    $seen = array_map(fn ($turn) => $pair[$turn % 2]->run($request), range(0, 9));
    same($seen, array_fill(0, 10, [$seen[0][0], $suite, true]));
}

$account = account('REQUIRE SSL');
$trusting = [PDO::MYSQL_ATTR_SSL_CA => $ca];
$id = 'id($pool->get())';
$holder = $start($account, $trusting);
$identity = [
    PDO::MYSQL_ATTR_SSL_CERT => Certificates::path('client.pem'),
    PDO::MYSQL_ATTR_SSL_KEY => Certificates::path('client.key'),
];
same($holder->run($id) < $start($account, $identity + $trusting)->run($id), true, 'with a client certificate');
$holder->run($id);
contains($start($account, [PDO::MYSQL_ATTR_SSL_CA => Certificates::path('other-ca.pem')])->run($id), '[2026]');

// The options are the same, and what they lead to is not.
$otherCa = Certificates::path('other-ca.pem');
$ways = [
    'SSL_CERT_FILE' => fn ($file) => $start($account, [], ['SSL_CERT_FILE' => $file, 'SSL_CERT_DIR' => '/none']),
    'openssl.cafile' => fn ($file) => $start($account, [], [], ['openssl.cafile' => $file]),
    'one path' => function ($file) use ($account, $plain) {
        copy($file, ($dir = temp_dir()) . '/ca.pem');
        $dsn = $account->dsn(host: 'localhost') . ';ssl_ca=/proc/self/cwd/ca.pem';
        return new Worker($account, 1, $plain, env: ['DSN' => $dsn], prefix: ['env', '-C', $dir]);
    },
];
foreach ($ways as $name => $trust) {
    $holder = $trust($ca);
    same($holder->run($id), $trust($ca)->run($id), $name);
    $holder->run($id);
    contains((string) $trust($otherCa)->run($id), '[2026]');
}

// A process keeps the configuration that it started with.
touch($configuration = temp_dir() . '/openssl.cnf');
$holder = $start($account, $trusting, ['OPENSSL_CONF' => $configuration]);
$holder->run('1');
file_put_contents($configuration, '# Changed.');
same($holder->run($id) < $start($account, $trusting, ['OPENSSL_CONF' => $configuration])->run($id), true);

// A child that wrote with its copy of the keys, if only a goodbye, would break the connection.
$account = account('REQUIRE SSL');
$pool = new RustPool($account->dsn(host: 'localhost'), 1, $trusting + $plain);
$other = new Worker($account, 1, $trusting + $plain, env: ['DSN' => $account->dsn(host: 'localhost')]);
$first = $other->run($id);
foreach ([true, false] as $isHeld) {
    $pdo = $pool->get();
    same(id($pdo), $first);
    $isHeld || $pool->put($pdo);
    if (($child = pcntl_fork()) === 0) {
        exit(attempt(fn () => id($pdo)) instanceof Throwable ? 0 : 1);
    }
    pcntl_waitpid($child, $status);
    unset($pdo);
    same([$status, $other->run($id)], [0, $first]);
}
echo 'ok';
?>
--EXPECT--
ok
