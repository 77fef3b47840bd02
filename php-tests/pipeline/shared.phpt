--TEST--
A pipeline needs one connection under host_max and multiplex, runs under its own settings, and logs a slow read
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$values = fn (array $statements) => array_map(fn ($it) => $it->fetchColumn(), $statements);
$log = capture_log();
$limit = getenv('RUSTPOOL_VALGRIND') ? 2 : 0.3;
foreach ([true, false] as $emulate) {
    $options = [PDO::ATTR_EMULATE_PREPARES => $emulate, 'host_max' => 1, 'multiplex' => true, 'slow_after' => $limit];
    $pool = $account->pool(1, $options);
    [$east, $west] = [$pool->get(), $pool->get()];
    $east->exec("SET time_zone = '+05:00'");
    $west->exec("SET time_zone = '-03:00'");
    $reads = ['SELECT @@time_zone', ['SELECT CAST(HOUR(FROM_UNIXTIME(?)) AS CHAR)', [86400]]];
    foreach (range(1, 3) as $turn) {
        $both = [$east->pipeline($reads), $west->pipeline($reads)];
        same([array_map($values, $both), $pool->stats()['in_use']], [[['+05:00', '5'], ['-03:00', '21']], 0]);
    }
    same($pool->stats()['created'] <= 1, true);
    throws(PDOException::class, '1054', fn () => $east->pipeline(['SELECT nope', 'SELECT 1']));
    same($pool->stats()['in_use'], 1, 'an error pins');

    $log();
    // The sleep begins before the first result has been read, so the caller waits for only a part of it.
    $east->pipeline(['SELECT 1', ['SELECT SLEEP(?), 2', [$limit * 3]], 'SELECT 3']);
    $lines = preg_replace('/.*slow statement: [\d.]+ s at /', '', $log());
    same($lines, [__FILE__ . ':' . (__LINE__ - 2) . ': SELECT SLEEP(?), ?']);
    unset($east, $west, $both);
}
echo 'ok';
?>
--EXPECT--
ok
