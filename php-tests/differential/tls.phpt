--TEST--
Certificates, CAs, ciphers and empty settings are accepted and refused as pdo_mysql does
--SKIPIF--
<?php

require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php

use RustPool\Testing\{Certificates, Process, Server};

require __DIR__ . '/../support/bootstrap.php';

const CA = PDO::MYSQL_ATTR_SSL_CA;
const CAPATH = PDO::MYSQL_ATTR_SSL_CAPATH;
const CERT = PDO::MYSQL_ATTR_SSL_CERT;
const KEY = PDO::MYSQL_ATTR_SSL_KEY;
const CIPHER = PDO::MYSQL_ATTR_SSL_CIPHER;
const VERIFY = PDO::MYSQL_ATTR_SSL_VERIFY_SERVER_CERT;

$dir = temp_dir();
[$ca, $key] = [Certificates::path('ca.pem'), Certificates::path('server.key')];
$issue = function (string $name, ?string $extensions, array $flags = []) use ($dir, $ca, $key) {
    Process::output(['openssl', 'req', '-new', '-key', $key, '-subj', "/CN=$name", '-out', "$dir/request"]);
    file_put_contents("$dir/extensions", (string) $extensions);
    Process::output([
        'openssl', 'x509', '-req', '-in', "$dir/request", '-out', "$dir/issued.pem",
        ...($extensions ? ['-extfile', "$dir/extensions"] : []),
        ...($flags ?: ['-CA', $ca, '-CAkey', Certificates::path('ca.key')]),
    ]);
    return file_get_contents("$dir/issued.pem");
};
file_put_contents($own = "$dir/own.pem", $issue('other', 'subjectAltName=IP:127.0.0.1'));
$server = Server::launch("--ssl-cert=$own", "--ssl-key=$key");
$account = $server->account();
$serve = function (string $certificate) use ($own, $server) {
    file_put_contents($own, $certificate);
    // MySQL reloads only what it can verify itself.
    Server::isMySql() ? [$server->kill(), $server->start()] : $server->admin()->exec('FLUSH SSL');
};
$outcome = function (bool $isOurs, array $options) use ($account) {
    ini_set('rustpool.takeover', $isOurs ? '1' : '0');
    // A new pool, with a new connection.
    static $pools = 0;
    ini_set('rustpool.max_lifetime', (string) (1000 + $pools++));
    $read = fn () => @(new PDO($account->dsn(), null, null, $options))->query("SHOW STATUS LIKE 'Ssl_cipher'");
    $found = attempt($read);
    return $found instanceof PDOException ? 'refused' : ($found->fetchColumn(1) ? 'encrypted' : 'plain');
};
$agree = fn (string $case, string $expected, array $options) => same(
    [$outcome(false, $options), $outcome(true, $options)],
    [$expected, $expected],
    $case,
);

$unchecked = [VERIFY => false];
foreach (['', null, false] as $empty) {
    $agree('an empty CA', 'encrypted', [CA => $empty] + $unchecked);
    $agree('an empty CA path', 'encrypted', [CAPATH => $empty, VERIFY => null]);
    $agree('an empty key', 'encrypted', [KEY => $empty] + $unchecked);
    $agree('an empty key, verified', 'refused', [KEY => $empty]);
}
foreach ([true, 0, 1, 1.5, new SplFileInfo('missing')] as $odd) {
    $shown = json_encode($odd);
    foreach (['CA' => CA, 'CA path' => CAPATH, 'key' => KEY] as $name => $attribute) {
        $agree("$shown as the $name", 'encrypted', [$attribute => $odd] + $unchecked);
        $agree("$shown as the $name, verified", 'refused', [$attribute => $odd]);
    }
    $agree("$shown as the certificate", 'refused', [CERT => $odd] + $unchecked);
    $agree("$shown as the cipher", 'refused', [CIPHER => $odd] + $unchecked);
}
$agree('a list as the CA', 'refused', [CA => ['a']] + $unchecked);
foreach ([0, '0', '', 0.5, []] as $off) {
    $agree('the check turned off by ' . json_encode($off), 'encrypted', [CA => true, VERIFY => $off]);
}
$agree('the default check alone', 'plain', [VERIFY => -1]);
$agree('the default check', 'refused', [CA => true, VERIFY => -1]);
$cipher = (new RustPool($account->dsn(), 1, [CA => true] + $unchecked))->get()->query("SHOW STATUS LIKE 'Ssl_cipher'");
same($cipher->fetchColumn(1) !== '', true, 'new RustPool');
$agree('only the check turned off', 'plain', $unchecked);
$agree('a key alone', 'encrypted', [KEY => $key] + $unchecked);
$agree('a missing CA, unchecked', 'encrypted', [CA => "$dir/missing"] + $unchecked);
$agree('a missing certificate', 'refused', [CERT => "$dir/missing"] + $unchecked);
$agree('a key of another certificate', 'refused', [CERT => Certificates::path('client.pem'), KEY => $key, CA => $ca]);
foreach (['DEFAULT:!DH', 'HIGH:!aNULL:@STRENGTH', 'AES256-SHA', 'ECDHE-ECDSA-AES128-GCM-SHA256'] as $ciphers) {
    $agree($ciphers, 'encrypted', [CA => $ca, CIPHER => $ciphers]);
}
$agree('no cipher', 'refused', [CA => $ca, CIPHER => 'NOPE']);
$agree('its own certificate as the CA', 'refused', [CA => $own]);
copy($ca, ($hashed = temp_dir()) . '/ca.pem');
Process::output(['openssl', 'rehash', $hashed]);
$agree('a list of folders', 'encrypted', [CAPATH => "$dir/missing:$hashed"]);
Process::output(['openssl', 'x509', '-in', $ca, '-addtrust', 'serverAuth', '-out', "$dir/trusted.pem"]);
$agree('a CA with trust settings', 'encrypted', [CA => "$dir/trusted.pem"]);

$agree("the system's roots", 'refused', [CIPHER => 'DEFAULT']);
putenv("SSL_CERT_FILE=$ca");
$agree("OpenSSL's environment", 'encrypted', [CIPHER => 'DEFAULT']);
$agree('a CA in place of the roots', 'refused', [CA => Certificates::path('other-ca.pem')]);
putenv('SSL_CERT_FILE');
$code = 'echo one((new RustPool(getenv("DSN") . ";ssl_mode=verify_identity"))->get(), "SELECT 7");';
same(Process::output(Process::php($code, ['openssl.cafile' => $ca]), ['DSN' => $account->dsn()]), '7');

$certificates = [
    'version 1' => ['encrypted', $issue('127.0.0.1', null)],
    'a wildcard common name' => ['encrypted', $issue('1*7.0.0.1', null)],
    'another common name' => ['refused', $issue('127.0.0.2', null)],
    'a wildcard name' => ['encrypted', $issue('other', 'subjectAltName=DNS:*.0.0.1.')],
    'a wildcard for two labels' => ['refused', $issue('other', 'subjectAltName=DNS:*.0.1')],
    'the common name beside another address' => ['encrypted', $issue('127.0.0.1', 'subjectAltName=IP:127.0.0.2')],
    'the common name beside another name' => ['refused', $issue('127.0.0.1', 'subjectAltName=DNS:other')],
    'for clients only' => ['refused', $issue('127.0.0.1', 'extendedKeyUsage=clientAuth')],
];
foreach ($certificates as $case => [$expected, $certificate]) {
    $serve($certificate);
    // The pdo_mysql of 8.2.32 still accepts that one.
    $isChanged = $case === 'the common name beside another name' && PHP_VERSION_ID <= 80232;
    $isChanged ? same($outcome(true, [CA => $ca]), $expected, $case) : $agree($case, $expected, [CA => $ca]);
}
$serve($issue('127.0.0.1', 'basicConstraints=CA:TRUE', ['-signkey', $key]));
$agree('self-signed, as its own CA', 'encrypted', [CA => $own]);
$agree('self-signed, under another CA', 'refused', [CA => $ca]);

// Where pdo_mysql refuses, these go on working.
same([$outcome(true, [CA => null]), $outcome(true, [CERT => ''] + $unchecked)], ['plain', 'plain']);
file_put_contents($middle = "$dir/middle.pem", $issue('middle', 'basicConstraints=CA:TRUE'));
$serve($issue('127.0.0.1', 'basicConstraints=CA:FALSE', ['-CA', $middle, '-CAkey', $key]));
same([$outcome(false, [CA => $middle]), $outcome(true, [CA => $middle])], ['refused', 'encrypted'], 'no root');
echo 'ok';
?>
--EXPECT--
ok
