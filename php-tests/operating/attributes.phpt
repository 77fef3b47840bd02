--TEST--
The server sees the client's name and version, and the pool's name
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = Server::launch('--performance-schema=ON')->account();
$name = str_pad("shop 'é'\n", 200, 'x');
$id = id($pdo = $account->pool(1, ['name' => $name])->get());
$sql = "SELECT attr_name, attr_value FROM performance_schema.session_connect_attrs WHERE processlist_id = $id";
$seen = $account->admin()->query($sql)->fetchAll(PDO::FETCH_KEY_PAIR);
same(
    [$seen['_client_name'], $seen['_client_version'], $seen['pool'], $seen['_pid']],
    ['rustpool', phpversion('rustpool'), $name, (string) getmypid()],
);
echo 'ok';
?>
--EXPECT--
ok
