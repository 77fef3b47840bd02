--TEST--
Every host is tried within connect_timeout, and all failures are named
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
[$listener, $silent] = silent_listener();
$closed = free_port();
$hosts = "127.0.0.1:$closed, 127.0.0.1:$silent, localhost";
$limit = getenv('RUSTPOOL_VALGRIND') ? 10 : 2;
$pdo = (new RustPool($account->dsn(host: $hosts), 1, ['connect_timeout' => $limit, 'timeout' => 60]))->get();
same($pdo->getAttribute(PDO::ATTR_CONNECTION_STATUS), 'localhost via TCP/IP');

$none = new RustPool($account->dsn(host: "127.0.0.1:$closed,127.0.0.1:$silent"), 1, ['connect_timeout' => $limit / 4]);
$message = "[2002] Connection refused (127.0.0.1:$closed); Connection timed out (127.0.0.1:$silent)";
throws(PDOException::class, $message, $none->get(...));
throws(PDOException::class, $message, $none->warm(...));
throws(PDOException::class, $message, $none->dedicated(...));
echo 'ok';
?>
--EXPECT--
ok
