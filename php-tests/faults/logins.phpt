--TEST--
Native, caching_sha2 (cold and warm, plain and TLS) and ed25519 logins work
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$password = "'" . Account::PASSWORD . "'";
if (Server::isMySql()) {
    $plugins = ["WITH mysql_native_password BY $password", "WITH caching_sha2_password BY $password"];
} else {
    $admin->exec("INSTALL SONAME 'auth_ed25519'");
    $plugins = ["VIA mysql_native_password USING PASSWORD($password)", "VIA ed25519 USING PASSWORD($password)"];
}
$socket = str_replace('host=127.0.0.1', "unix_socket={$account->server->socket()}", $account->dsn());
foreach ($plugins as $plugin) {
    foreach ([$account->dsn(), $account->dsn() . ';ssl_mode=required', $socket] as $dsn) {
        // This also empties the user's entry in the caching_sha2 cache.
        $admin->exec("ALTER USER $account->name IDENTIFIED $plugin");
        foreach (['cold', 'warm'] as $cache) {
            same(one((new RustPool($dsn))->dedicated(), 'SELECT CURRENT_USER()'), "$account->name@%", "$plugin $cache");
        }
        throws(PDOException::class, '[1045]', (new RustPool($dsn, 1, ['password' => 'wrong']))->get(...));
    }
}
echo 'ok';
?>
--EXPECT--
ok
