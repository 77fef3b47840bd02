--TEST--
Every way to write one DSN meets one pool, over TCP or the unix socket
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
[$name, $port, $password] = [$account->name, $account->server->port, Account::PASSWORD];
$id = id($account->pool(1)->get());
$spellings = [
    [" mysql: HOST = 127.0.0.1 ; Port=$port;dbname=$name;User=$name;password=$password;\n", []],
    ["mysql://$name:$password@127.0.0.1:$port/$name?serverVersion=8.0&charset=utf8mb4", []],
    ["mariadb://$name:" . str_replace('-', '%2D', $password) . "@127.0.0.1:$port/$name", []],
    ["mysql:host=127.0.0.1:$port;dbname=$name;user=other", ['user' => $name, 'password' => $password]],
    [$account->dsn(), ['timeout' => '5', 'reset' => 'always', 'ping_on_return' => true]],
];
foreach ($spellings as [$dsn, $options]) {
    same(id((new RustPool($dsn, 1, $options))->get()), $id, $dsn);
}

$local = (new RustPool("mysql:unix_socket={$account->server->socket()};user=$name;password=$password"))->get();
same($local->getAttribute(PDO::ATTR_CONNECTION_STATUS), 'Localhost via UNIX socket');
same(one($local, 'SELECT @@character_set_client'), 'utf8mb4');
echo 'ok';
?>
--EXPECT--
ok
