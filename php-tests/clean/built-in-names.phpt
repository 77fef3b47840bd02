--TEST--
A stored function's call is seen, whichever built-in name the function has
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$list = file_get_contents(__DIR__ . '/../../src/sql/harmless_calls.txt');
preg_match_all('/\w+/', preg_replace('/^[#\[].*/m', '', $list), $found);
$names = [...$found[0], 'AGAINST', 'COLUMNS', 'OVER', 'RETURNING'];

$account = account();
$admin = $account->admin();
$admin->exec("USE $account->name");
$pool = $account->pool(1, ['reset' => 'auto']);
// The session tracker does not report a lock, so only the statement's text can call for a reset.
$body = "RETURNS INT NO SQL RETURN GET_LOCK('$account->name', 0) + 424241";
$stored = [];
// MariaDB calls a stored POINT() unless there are two arguments.
foreach ([[], ['a'], ['a', 'b'], ['a', 'b', 'c']] as $parameters) {
    $declared = implode(', ', array_map(fn (string $name) => "$name INT", $parameters));
    $arguments = implode(', ', array_fill(0, count($parameters), '0'));
    foreach ($names as $name) {
        $admin->exec("CREATE FUNCTION `$name`($declared) $body");
        foreach (['', ' ', '/**/'] as $gap) {
            $sql = "SELECT 0 + $name$gap($arguments)";
            if (attempt(fn () => one($admin, $sql)) !== 424242) {
                continue;
            }
            $stored[] = $sql;
            $admin->exec("DO RELEASE_LOCK('$account->name')");
            same($pool->with(fn (PDO $pdo) => one($pdo, $sql)), 424242, $sql);
            same($pool->with(fn (PDO $pdo) => one($pdo, "SELECT IS_FREE_LOCK('$account->name')")), 1, $sql);
        }
        $admin->exec("DROP FUNCTION `$account->name`.`$name`");
    }
}
same(in_array('SELECT 0 + COUNT (0)', $stored), true);
same(in_array('SELECT 0 + COUNT(0)', $stored), false);

// What is built in here needs no reset.
$resets = $pool->stats()['resets'];
$pool->with(fn (PDO $pdo) => one($pdo, "SELECT COUNT(*), JSON_EXTRACT('[1]', '$[0]'), CONCAT ('a')"));
same($pool->stats()['resets'], $resets);
echo 'ok';
?>
--EXPECT--
ok
