--TEST--
Each reset and each pin is counted under its cause
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (a INT); CREATE TRIGGER noted BEFORE DELETE ON t FOR EACH ROW SET @a = 1');
$counts = function (string $metric, string $pool) {
    preg_match_all("/^rustpool_$metric{pool=\"$pool\",cause=\"(\w+)\"} ([1-9]\d*)$/m", RustPool::metrics(), $found);
    return array_combine($found[1], array_map('intval', $found[2]));
};
$exec = fn (string ...$sql) => fn (PDO $pdo) => array_map(fn ($sql) => attempt(fn () => $pdo->exec($sql)), $sql);
$unread = function (PDO $pdo) {
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
    return $pdo->query(numbers(10));
};
// MySQL 8 warns that SQL_CALC_FOUND_ROWS is deprecated.
$calcReset = Server::isMySql() && !Server::isMySql57() ? 'warning' : null;
// What a borrower does, why that resets, and why it pins.
$cases = [
    [$exec("SET time_zone = '+01:00'", 'INSERT INTO t VALUES (1), (2)'), null, null],
    [$exec('BEGIN', 'SELECT * FROM t', 'COMMIT'), null, 'transaction'],
    [$exec('BEGIN', 'SELECT * FROM t'), 'transaction', 'transaction'],
    [$exec('SELECT * FROM nowhere'), 'error', 'error'],
    [$exec('DO 1 / 0'), 'warning', 'warning'],
    [$unread, 'unread_result', 'unread_result'],
    [$exec('DO @a := 1'), 'session_state', 'variable'],
    [$exec("DO GET_LOCK('$account->name', 0)"), 'session_state', 'lock'],
    [$exec('CREATE TEMPORARY TABLE u (a INT)'), 'session_state', 'temporary_table'],
    [$exec('DELETE FROM t LIMIT 1'), 'session_state', 'statement'],
    [$exec('SET insert_id = 4'), 'statement', 'statement'],
    [$exec('SELECT SQL_CALC_FOUND_ROWS 1'), $calcReset, 'found_rows'],
    [$exec('DROP TABLE IF EXISTS t, t2', 'CREATE TABLE t (a INT)'), 'statement', 'warning'],
];
foreach ([false, true] as $multiplex) {
    $account->admin()->exec('CREATE TABLE IF NOT EXISTS t (a INT)');
    foreach (array_slice($cases, 0, $multiplex ? null : -1) as $number => [$work, $reset, $pin]) {
        $name = "$account->name-$number-" . (int) $multiplex;
        $pool = $account->pool(1, ['name' => $name, 'multiplex' => $multiplex, 'reset' => 'auto']);
        $result = $work($pdo = $pool->get());
        $pin = $multiplex ? $pin : null;
        same($counts('pins_total', $name), $pin ? [$pin => 1] : [], "pins of $name");
        $pinned = array_filter(array_column(listed($name, 'pinned_by'), 0));
        same(metric("pinned_connections{pool=\"$name\"}"), (float) count($pinned));
        same($pinned, $pin && ($reset || $pin === 'found_rows') && $number < 12 ? [$pin] : [], "pinned in $name");
        $pool->put($pdo);
        becomes(fn () => $counts('reset_causes_total', $name), $reset ? [$reset => 1] : []);
        same([metric("resets_total{pool=\"$name\"}"), listed($name, 'pinned_by')], [(float) (bool) $reset, [[null]]]);
        $pool->drain();
    }
}

$pool = $account->pool(1, ['name' => $name = "$account->name-always"]);
$pool->with($exec('BEGIN'));
same($counts('reset_causes_total', $name), ['always' => 1]);

$pool = $account->pool(1, ['name' => $name = "$account->name-settings", 'reset' => 'auto']);
array_map($pool->with(...), [$exec("SET time_zone = '+01:00'"), $exec('DO 1')]);
same($counts('reset_causes_total', $name), ['settings' => 1]);

// A reset counts for the tenant that has called for it.
$options = ['timeout' => 9, 'reset' => 'auto'];
$pool = $account->pool(1, ['name' => $name = "$account->name-first"] + $options);
$next = new RustPool($account->dsn(database: $account->addDatabase('b')), 1, ['name' => "$name-next"] + $options);
$rows = $pool->with($unread);
$next->with($exec('DO 1'));
same([$counts('reset_causes_total', $name), $counts('reset_causes_total', "$name-next")], [['unread_result' => 1], []]);

$relay = new Relay($account->server->port);
$relay->hideTracker();
$pool = new RustPool($account->dsn($relay->port), 1, ['name' => $name = "$account->name-proxy", 'reset' => 'auto']);
$pool->with($exec('INSERT INTO t VALUES (1)'));
same($counts('reset_causes_total', $name), ['no_tracker' => 1]);
echo 'ok';
?>
--EXPECT--
ok
