--TEST--
Large values cross in both directions, and at max_allowed_packet are stored or refused with 1153
--FILE--
<?php

use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

ini_set('memory_limit', '1G');
$server = Server::launch('--max-allowed-packet=40M');
$account = $server->account();
$account->admin()->exec('CREATE TABLE t (a LONGBLOB)');
$each = function (callable $case) use ($account) {
    foreach ([false, true] as $compress) {
        $options = [PDO::MYSQL_ATTR_COMPRESS => $compress, PDO::MYSQL_ATTR_LOCAL_INFILE => true];
        $options += [PDO::ATTR_EMULATE_PREPARES => false];
        $case($account->pool(1, $options)->dedicated(), $compress);
    }
};

// A packet holds 16 MiB less a byte; the middle two sizes fill one exactly, on the way out and back.
$bytes = random_bytes(34 << 20);
$sizes = getenv('RUSTPOOL_VALGRIND') ? [0xffffff - 18] : [9000000, 0xffffff - 18, 0xffffff - 6, 34 << 20];
file_put_contents($file = temp_dir() . '/lines', chunk_split(bin2hex(substr($bytes, 0, 500000)), 1000, "\n"));
$each(function (PDO $pdo) use ($bytes, $sizes, $file) {
    foreach ($sizes as $size) {
        $value = substr($bytes, 0, $size);
        same(run($pdo, 'SELECT CAST(? AS BINARY)', [$value])->fetchColumn() === $value, true, "$size bytes");
    }
    same($pdo->exec("LOAD DATA LOCAL INFILE '$file' INTO TABLE t"), 1000);
});

$account->admin()->exec('SET GLOBAL max_allowed_packet = 65536');
$each(function (PDO $pdo, bool $compress) use ($bytes) {
    foreach (range(65536 - 40, 65536 + 2) as $size) {
        $value = substr($bytes, 0, $size);
        $native = attempt(fn () => run($pdo, 'SELECT MD5(CAST(? AS BINARY)), ?, ?', [$value, '', null])->fetch(3));
        same($native->errorInfo[1] ?? $native, $size < 65536 ? [md5($value), '', null] : 1153, "$size bytes");
        $text = attempt(fn () => $pdo->exec(str_pad('DO 0', $size)));
        // The command's own byte counts, and under compression so does the packet's header.
        same($text->errorInfo[1] ?? $text, $size + ($compress ? 5 : 1) < 65536 ? 0 : 1153, "$size bytes of SQL");
    }
    // MariaDB would store an address for a string that is sent in parts, where the statement has had a number.
    $insert = $pdo->prepare('INSERT INTO t VALUES (?)');
    foreach ([7, substr($bytes, 0, 65530)] as $value) {
        $pdo->exec('DELETE FROM t');
        $insert->bindValue(1, $value, is_int($value) ? PDO::PARAM_INT : PDO::PARAM_STR);
        $insert->execute();
        same(one($pdo, 'SELECT MD5(a) FROM t'), md5($value));
    }
});
echo 'ok';
?>
--EXPECT--
ok
