--TEST--
Any bytes survive quoting and binding, in every charset and sql_mode, after errors too
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

mt_srand(7);
$alphabet = "'\"`\\?:a0-#/*; \n\0\x1a\x81\xa5\xbf\xe0\xff";
$random = fn () => implode(array_map(fn () => $alphabet[mt_rand(0, strlen($alphabet) - 1)], range(0, mt_rand(0, 8))));
$account = account();
$charsets = [
    'utf8mb4',
    'latin1',
    'binary',
    'gbk',
    'big5',
    'sjis',
    'cp932',
    Server::isMySql() ? 'gb18030' : 'euckr',
];
foreach ($charsets as $charset) {
    foreach (['', 'NO_BACKSLASH_ESCAPES'] as $mode) {
        $setUp = "SET NAMES $charset, sql_mode = '$mode'";
        $late = $account->pool()->get();
        $late->exec($setUp);
        $early = (new RustPool($account->dsn() . ";charset=$charset", 1, ['init' => "SET sql_mode = '$mode'"]))->get();
        foreach ([$late, $early] as $pdo) {
            foreach (range(1, getenv('RUSTPOOL_VALGRIND') ? 5 : 100) as $round) {
                ($round % 10) === 1 && throws(PDOException::class, '1054', fn () => $pdo->exec('DO nope'));
                $text = $random();
                $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
                $row = run($pdo, 'SELECT HEX(?), HEX(?)', [$text, "$text'"])->fetch(PDO::FETCH_NUM);
                same(array_map('hex2bin', $row), [$text, "$text'"], $setUp);
            }
        }
    }
}
echo 'ok';
?>
--EXPECT--
ok
