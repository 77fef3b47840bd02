--TEST--
Quoting follows the server however its rules were changed, with or without a session tracker
--FILE--
<?php

use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec("CREATE PROCEDURE p() BEGIN SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SET NAMES gbk; END");
$proxy = new Relay($account->server->port);
$proxy->hideTracker();
$changes = [
    ['SET NAMES gbk'], ['SET CHARACTER SET big5', 'SET character_set_connection = big5'], ['DO 1; SET NAMES sjis'],
    ['/*!40101 SET NAMES gbk */'], ["PREPARE s FROM 'SET NAMES gbk'", 'EXECUTE s'],
    ['SET NAMES gbk', 'SET NAMES latin1'], ["SET @@sql_mode = 'NO_BACKSLASH_ESCAPES'"],
    ["SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "SET @a = 1, @@SQL_MODE /* ) */ := ''"],
    ['SET @@character_set_client = gbk'], ["SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "SET @@`sql_mode` = ''"],
    ["PREPARE s FROM 'SET @@character_set_client = gbk'", 'EXECUTE s'],
    ["PREPARE s FROM 'SET @@sql_mode = NO_BACKSLASH_ESCAPES'", 'EXECUTE s'],
    ["SET session_track_system_variables = ''", "SET NAMES gbk, sql_mode = 'NO_BACKSLASH_ESCAPES'"],
    ["SET session_track_system_variables = ''", 'SET NAMES gbk'], ['SET NAMES gbk', 'SET NAMES nope'],
    ['SET NAMES gbk; DO nope'], ["SET sql_mode = 'NO_BACKSLASH_ESCAPES'; DO nope"],
    ["SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "SET sql_mode = ''"], ['CALL p()'], ['CALL p()', "USE $account->name"],
    ...(Server::isMySql() ? [] : [["SET STATEMENT sql_mode = 'NO_BACKSLASH_ESCAPES' FOR DO 1"]]),
];
$texts = ["\xbf'", "\xbf\\", "\xa5\xa5\\'", "\x81\xbf\xe0\n\"", "a\\'b", "\xe0\\\xe0"];
$survives = function (PDO $pdo, string $label) use ($texts) {
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    foreach ($texts as $text) {
        $read = run($pdo, 'SELECT HEX(_binary ?)', [$text])->fetchAll(PDO::FETCH_COLUMN);
        same($read, [strtoupper(bin2hex($text))], $label);
    }
};
foreach ([null, $proxy->port] as $port) {
    $pool = new RustPool($account->dsn($port), 1);
    foreach ($changes as $statements) {
        $pdo = $pool->get();
        array_map(fn ($sql) => attempt(fn () => $pdo->exec($sql)), $statements);
        $survives($pdo, implode('; ', $statements));
        $pool->put($pdo);
    }
    $pdo = $pool->get();
    if (!Server::isMySql()) {
        $pdo->exec("SET STATEMENT max_statement_time = 5 FOR SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
        throws(PDOException::class, 'has not shown its sql_mode', fn () => $pdo->quote("'"));
        $pdo->exec('SET sql_mode = @@sql_mode');
        $survives($pdo, 'after the doubt');
        $pdo->exec("SET sql_mode = ''");
    }
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, false);
    run($pdo, 'SET NAMES gbk');
    $survives($pdo, 'prepared');
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
    $pdo->query("SELECT 1; SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
    $survives($pdo, 'in a reply that was left unread');
}
echo 'ok';
?>
--EXPECT--
ok
