--TEST--
Every address of a name is tried, past one that refuses and one that is silent
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

use RustPool\Testing\Process;

$account = account();
// The server listens on 127.0.0.1 only: the first address refuses, and the second is silent.
$silent = stream_socket_server("tcp://127.0.0.3:{$account->server->port}");
file_put_contents($hosts = temp_dir() . '/hosts', "127.0.0.2 localhost\n127.0.0.3 localhost\n127.0.0.1 localhost\n");
$code = 'echo one((new RustPool(getenv("DSN"), 1, ["connect_timeout" => 4]))->get(), "SELECT DATABASE()");';
// Loaded by PHP, with RTLD_DEEPBIND, our library would bypass the wrapper.
$preload = 'LD_PRELOAD=libnss_wrapper.so ' . getenv('RUSTPOOL_LIBRARY');
$command = ['env', $preload, "NSS_WRAPPER_HOSTS=$hosts", ...Process::php($code)];

same(Process::output($command, ['DSN' => $account->dsn(host: 'localhost')]), $account->name);
same(is_resource(stream_socket_accept($silent, 0)), true, 'the silent address was tried');
echo 'ok';
?>
--EXPECT--
ok
