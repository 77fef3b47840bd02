--TEST--
URLs as other drivers write them connect, and their TLS settings mean what they do there
--FILE--
<?php
use RustPool\Testing\{Account, Certificates, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$cipher = fn (Account $account, string $query, string $scheme = 'mysql') => attempt(function () use (
    $account,
    $query,
    $scheme,
) {
    $url = "$scheme://$account->name:" . Account::PASSWORD . "@127.0.0.1:{$account->server->port}/$account->name";
    return (new RustPool("$url?$query", 1))->get()->query("SHOW STATUS LIKE 'Ssl_cipher'")->fetchColumn(1);
});
$outcome = function (mixed $result) {
    return $result instanceof PDOException ? $result->getCode() : ($result instanceof Throwable ? throw $result : (
        $result === '' ? 'plain' : 'encrypted'
    ));
};
foreach (['mysql2', 'pdo-mysql', 'jdbc:mysql', 'mysql+pymysql'] as $scheme) {
    same($outcome($cipher($account, 'reconnect=true&parseTime=true', $scheme)), 'plain', $scheme);
}
// The certificate is from this CA, and for localhost only.
[$ca, $other] = [Certificates::path('ca.pem'), Certificates::path('other-ca.pem')];
$expected = [
    'plain' => ['sslmode=disable', 'useSSL=false', 'tls=false', 'ssl=0', 'sslMode=DISABLED', 'ssl_disabled=True'],
    'encrypted' => [
        'sslmode=require', 'sslmode=prefer', 'useSSL=true', 'tls=skip-verify', 'ssl={"rejectUnauthorized":false}',
        "sslmode=verify-ca&sslrootcert=$ca", "sslcert=$other&sslaccept=accept_invalid_certs",
    ],
    2026 => [
        'tls=true', 'sslaccept=strict', 'useSSL=true&verifyServerCertificate=true', 'ssl={"rejectUnauthorized":true}',
        "sslmode=verify-full&sslrootcert=$ca", "sslmode=require&sslca=$other",
    ],
];
foreach ($expected as $result => $queries) {
    array_map(fn ($query) => same($outcome($cipher($account, $query)), $result, $query), $queries);
}
$withoutTls = ($server = Server::launch(Server::isMySql() ? '--auto-generate-certs=OFF' : '--skip-ssl'))->account();
same(array_map(fn ($it) => $outcome($cipher($withoutTls, $it)), ['tls=preferred', 'useSSL=true']), ['plain', 2026]);
contains($cipher($account, 'sslmod=disable')->getMessage(), 'unknown DSN key "sslmod"');
echo 'ok';
?>
--EXPECT--
ok
