--TEST--
What the audit says would pin or fail is what does under multiplex
--CONFLICTS--
audit
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\Audit;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (a INT, b LONGTEXT); INSERT INTO t (a) VALUES (1), (2)');
$account->admin()->exec('CREATE PROCEDURE p() DO 1');
$update = 'UPDATE t SET a = a + 1';
$programs = [
    'plain' => ["SET time_zone = '+01:00'", 'SELECT * FROM t', $update, 'SELECT ROW_COUNT()'],
    'a variable as a setting' => ['SET @user = 1', $update, 'SET foreign_key_checks = 0', 'SELECT @user'],
    'a transaction' => ['BEGIN', $update, 'SELECT ROW_COUNT() + 1', 'COMMIT'],
    'a lock' => ['LOCK TABLES t READ', 'UNLOCK TABLES'],
    'a variable' => ['SELECT 1 INTO @n'],
    'a temporary table' => ['CREATE TEMPORARY TABLE u (a INT)'],
    'a statement of unknown effect' => ['CALL p()'],
    'an error' => ['SELECT missing', 'SHOW WARNINGS'],
    'a warning' => ["SELECT 1 + 'a'", 'SHOW WARNINGS'],
    'SQL_CALC_FOUND_ROWS' => ['SELECT SQL_CALC_FOUND_ROWS a FROM t LIMIT 1', 'SELECT FOUND_ROWS()'],
    'a read of its id' => ['SELECT CONNECTION_ID()'],
    'a late row count' => [$update, 'SELECT ROW_COUNT() + 1'],
    'a row count of none' => ['DELETE FROM t WHERE a = 0', 'SELECT ROW_COUNT() + 1'],
    'late found rows' => ['SELECT a FROM t', 'BEGIN', 'SELECT FOUND_ROWS()'],
    'found rows with no select' => ['BEGIN', 'DO 1', 'SELECT FOUND_ROWS()'],
    'found rows in a transaction' => ['BEGIN', 'SELECT a FROM t', 'SELECT FOUND_ROWS()'],
    'many rows' => [numbers(20_000)],
];
$ways = ['emulated' => fn () => new PDO($account->dsn())];
$ways['native'] = fn () => new PDO($account->dsn(), options: [PDO::ATTR_EMULATE_PREPARES => false]);
$ways += extension_loaded('mysqli') ? ['mysqli' => $account->link(...)] : [];
ini_set('rustpool.max', '1');
ini_set('rustpool.timeout', '5');
ini_set('rustpool.name', $account->name);
$labels = [
    'a statement of unknown effect' => 'statement', 'a read of its id' => 'connection_id',
    'SQL_CALC_FOUND_ROWS' => 'found_rows', 'a temporary table' => 'temporary_table',
    'an unbuffered result' => 'unread_result',
];
$shownPins = fn () => array_flip(array_filter(array_column(listed($account->name, 'pinned_by'), 0)));
$countPins = function () use ($account): array {
    $pattern = "/^rustpool_pins_total{pool=\"$account->name\",cause=\"(.*)\"} ([1-9].*)/m";
    preg_match_all($pattern, RustPool::metrics(), $found);
    return array_combine($found[1], $found[2]);
};
[$allPins, $failures] = [[], 0];
foreach ($ways as $way => $connect) {
    $large = $way === 'mysqli' ? ['a large result' => [numbers(3000, "REPEAT('a', 1000)")]] : [];
    foreach ($programs + $large as $name => $statements) {
        // Another borrower takes the connection whenever it can.
        array_map(ini_set(...), ['rustpool.audit', 'rustpool.multiplex'], ['0', '1']);
        [$link, $before, $pins, $hasFailed] = [$connect(), $countPins(), [], false];
        foreach ($statements as $sql) {
            $outcome = attempt(fn () => (bool) $link->query($sql));
            $hasFailed |= $outcome instanceof Throwable && str_contains($outcome->getMessage(), 'of an earlier one');
            $pins += $shownPins();
            $shownPins() || one($connect(), 'SELECT SLEEP(0)');
        }
        // The counter also has the pins that end within a statement.
        $pins += array_diff_assoc($countPins(), $before);
        unset($link, $outcome);

        Audit::clear();
        array_map(ini_set(...), ['rustpool.audit', 'rustpool.multiplex'], ['1', '0']);
        $link = $connect();
        array_map(fn ($sql) => attempt(fn () => (bool) $link->query($sql)), $statements);
        unset($link);
        $label = fn (array $finding) => $labels[$finding[0]] ?? explode(' ', $finding[0])[1];
        $predicted = array_unique(array_map($label, Audit::findings('What would pin')));
        // MySQL 8 warns about this function, and a pin that begins during another does not show.
        $unsure = preg_grep('/FOUND_ROWS/', $statements) ? ['warning'] : [];
        // Nor can it prepare this statement.
        $unsure += $way === 'native' && in_array('SHOW WARNINGS', $statements) ? ['error'] : [];
        same(array_diff($predicted, array_keys($pins), $unsure), [], "wrongly predicted: $way, $name");
        same(array_diff(array_keys($pins), $predicted), [], "missed: $way, $name");
        same(count(Audit::findings('What could fail')), (int) $hasFailed, "$way, $name");
        $allPins += $pins;
        $failures += $hasFailed;
    }
}
same([count($allPins), $failures], [9 + extension_loaded('mysqli'), 3 * count($ways)]);
echo 'ok';
?>
--EXPECT--
ok
