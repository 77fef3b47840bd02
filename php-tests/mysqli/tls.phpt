--TEST--
mysqli's TLS settings mean what they mean without the pool
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\Certificates;

require __DIR__ . '/../support/bootstrap.php';

$open = account();
$strict = account('REQUIRE X509');
[$ca, $other, $cert, $key] = array_map(Certificates::path(...), ['ca.pem', 'other-ca.pem', 'client.pem', 'client.key']);
// With a port, this name does not stand for the socket.
$named = "localhost:{$open->server->port}";
$cases = [
    'plain' => [$open, $named, 0, null, 'plain'],
    'the flag alone' => [$open, '127.0.0.1', MYSQLI_CLIENT_SSL, null, 'encrypted'],
    'a CA' => [$open, $named, 0, [null, null, $ca], 'encrypted'],
    'another name' => [$open, '127.0.0.1', 0, [null, null, $ca], 'refused'],
    'another CA' => [$open, $named, MYSQLI_CLIENT_SSL, [null, null, $other], 'refused'],
    'no check' => [$open, '127.0.0.1', MYSQLI_CLIENT_SSL_DONT_VERIFY_SERVER_CERT, [null, null, $other], 'encrypted'],
    'a check with no CA' => [$open, $named, MYSQLI_CLIENT_SSL | MYSQLI_CLIENT_SSL_VERIFY_SERVER_CERT, null, 'refused'],
    'a certificate' => [$strict, $named, 0, [$key, $cert, $ca], 'encrypted'],
    'no certificate' => [$strict, $named, 0, [null, null, $ca], 'refused'],
];
mysqli_report(MYSQLI_REPORT_OFF);
foreach ($cases as $name => [$account, $host, $flags, $files, $expected]) {
    // Before PHP 8.4, mysqlnd takes the port for a part of the name that it checks.
    foreach ($host === $named && PHP_VERSION_ID < 80400 ? ['1', '1'] : ['0', '1', '1'] as $takeover) {
        ini_set('rustpool.takeover', $takeover);
        $link = mysqli_init();
        $files && $link->ssl_set(...[...$files, null, null]);
        $outcome = 'refused';
        $port = $account->server->port;
        if (@$link->real_connect($host, $account->name, $account::PASSWORD, port: $port, flags: $flags)) {
            same(is_pooled($link), (bool) $takeover, $name);
            $outcome = $link->query("SHOW SESSION STATUS LIKE 'Ssl_cipher'")->fetch_column(1) ? 'encrypted' : 'plain';
        }
        same($outcome, $expected, "$name, takeover $takeover");
    }
}
echo 'ok';
?>
--EXPECT--
ok
