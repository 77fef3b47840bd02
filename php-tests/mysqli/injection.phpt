--TEST--
Escaping follows this link's settings, and only a link that asks gets multi-statements
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
rustpool.max=1
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec("CREATE PROCEDURE lenient() SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
$texts = ["a'\\", "\\' OR 1 -- ", "\xbf\x27 OR 1 -- ", "\x95\x5c'", "\xbf\x5c\x27\0\n\""];
$check = function (mysqli $link, string $label) use ($texts) {
    // All first, so that no reply comes between a kept one and the escaping.
    foreach (array_map($link->real_escape_string(...), $texts) as $index => $escaped) {
        same(one($link, "SELECT HEX(_binary'$escaped')"), strtoupper(bin2hex($texts[$index])), $label);
    }
};
$noBackslashes = "SET sql_mode = 'NO_BACKSLASH_ESCAPES'";
$beginnings = [
    'nothing' => fn () => null,
    'no backslashes' => fn ($link) => $link->query($noBackslashes),
    'a database, and then no more' => fn ($link) => $link->select_db($account->name),
    'no backslashes, and a database' => fn ($link) => [$link->query($noBackslashes), $link->select_db($account->name)],
    'set_charset' => fn ($link) => $link->set_charset('gbk'),
    // Stock mysqli gets these wrong.
    'SET NAMES' => fn ($link) => $link->query('SET NAMES gbk'),
    'set_charset, then SET NAMES' => fn ($link) => [$link->set_charset('sjis'), $link->query('SET NAMES latin1')],
    'a routine' => fn ($link) => $link->query('CALL lenient()'),
];
foreach (['0', '1'] as $multiplex) {
    ini_set('rustpool.multiplex', $multiplex);
    foreach ([...array_keys($beginnings), ...array_reverse(array_keys($beginnings))] as $name) {
        // The third finds its settings run ahead, and so does the next one's first.
        foreach ([1, 2, 3] as $round) {
            $beginnings[$name]($link = $account->link());
            $check($link, "$name, round $round");
            $link->close();
        }
    }

    // A setting further on in a reply counts before that is read.
    $link = $account->link();
    $link->multi_query("SELECT 1; DO SLEEP(0.05); $noBackslashes");
    same($link->real_escape_string("'"), "''");
    $link->close();

    $takesTwo = fn (mysqli $link) => attempt(fn () => $link->real_query('SET @a = 1; SET @b = 2')) === true;
    $pdo = new PDO($account->dsn());
    [$id, $pdo] = [id($pdo), null];
    foreach (['multi_query', 'nothing', 'PDO', 'nothing', 'multi_query', 'PDO'] as $before) {
        if ($before === 'PDO') {
            same((new PDO($account->dsn()))->exec('DO 1; DO 2'), 0);
        } elseif ($before === 'multi_query') {
            $account->link()->multi_query('SET @a = 1; SET @b = 2');
        }
        same([$takesTwo($link = $account->link()), id($link)], [false, $id], "after $before");
        $link->close();
    }
}

// Under multiplex, two links take turns on the one connection.
$many = $account->link();
foreach ([1, 2] as $round) {
    $many->multi_query('SET @a = 2; SELECT @a');
    same([$many->next_result(), $many->store_result()->fetch_column()], [true, '2']);
    same($takesTwo($account->link()), false);
}
echo 'ok';
?>
--EXPECT--
ok
