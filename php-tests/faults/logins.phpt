--TEST--
Each plugin logs in, cold and warm, in plain text, over TLS and over the socket
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$password = "'" . Account::PASSWORD . "'";
if (Server::isMySql()) {
    // The build of 5.7 that the tests use has neither TLS nor RSA.
    $names = ['mysql_native_password', ...(Server::isMySql57() ? [] : ['sha256_password', 'caching_sha2_password'])];
    $plugins = array_map(fn ($name) => "WITH $name BY $password", $names);
} else {
    $library = unpack_debs('mariadb-server') . '/usr/lib/mysql/plugin/auth_ed25519.so';
    copy($library, "{$account->server->dir}/auth_ed25519.so");
    $admin->exec("INSTALL SONAME 'auth_ed25519'");
    $plugins = ["VIA mysql_native_password USING PASSWORD($password)", "VIA ed25519 USING PASSWORD($password)"];
    $plugins[] = "VIA ed25519 USING PASSWORD('another') OR mysql_native_password USING PASSWORD($password)";
}
$socket = str_replace('host=127.0.0.1', "unix_socket={$account->server->socket()}", $account->dsn());
$encrypted = $account->dsn() . ';ssl_mode=required';
foreach ($plugins as $plugin) {
    foreach ([$account->dsn(), $socket, ...(Server::isMySql57() ? [] : [$encrypted])] as $dsn) {
        // This also empties the user's entry in the caching_sha2 cache.
        $admin->exec("ALTER USER $account->name IDENTIFIED $plugin");
        foreach (['cold', 'warm'] as $cache) {
            same(one((new RustPool($dsn))->dedicated(), 'SELECT CURRENT_USER()'), "$account->name@%", "$plugin $cache");
        }
        throws(PDOException::class, '[1045]', (new RustPool($dsn, 1, ['password' => 'wrong']))->get(...));
    }
}

// MySQL picks a plugin for an unknown user by its name.
foreach (range(1, 12) as $number) {
    throws(PDOException::class, '[1045]', $account->pool(1, ['user' => "nobody$number"])->get(...));
}

// Of the servers that the tests run on, only this one comes with a plugin that asks for the password in clear.
if (Server::isMySql57()) {
    $admin->exec("INSTALL PLUGIN cleartext_plugin_server SONAME 'auth_test_plugin.so'");
    $admin->exec("ALTER USER $account->name IDENTIFIED WITH cleartext_plugin_server AS $password");
    same(one((new RustPool($socket))->dedicated(), 'SELECT CURRENT_USER()'), "$account->name@%");
    throws(PDOException::class, 'only over TLS or a unix socket', $account->pool()->dedicated(...));
}
echo 'ok';
?>
--EXPECT--
ok
