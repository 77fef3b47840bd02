--TEST--
A kept statement answers as a newly prepared one would
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$admin->exec('CREATE TABLE t (n BIGINT, w DATETIME); INSERT INTO t VALUES (9007199254740993, NOW())');
$pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => false, 'reset' => 'auto']);
$typed = function (PDOStatement $statement, mixed $value) {
    $statement->bindValue(1, $value, is_int($value) ? PDO::PARAM_INT : PDO::PARAM_STR);
    return $statement->execute() ? $statement->fetchColumn() : null;
};
$ask = fn (string $sql, mixed $value) => $typed($pool->get()->prepare($sql), $value);
$fresh = fn (string $sql, mixed $value) => $typed($pool->dedicated()->prepare($sql), $value);

same((float) $ask('SELECT 2 * ?', '1.5'), 3.0);
same($ask('SELECT 2 * ?', 9007199254740993), 18014398509481986);

same($ask('SELECT MONTHNAME(?)', '2024-03-01'), 'March');
$pool->with(function (PDO $pdo) use ($typed) {
    $pdo->exec('SET lc_time_names = de_DE');
    same($typed($pdo->prepare('SELECT MONTHNAME(?)'), '2024-03-01'), 'März');
    same([$pdo->exec('SET @a = 1'), one($pdo, 'SELECT @a')], [0, 1]);
    same([$pdo->exec("SET @a = 'x'"), one($pdo, 'SELECT @a')], [0, 'x']);
});

$ask('SELECT ?', 1);
$pool->with(function (PDO $pdo) use ($typed) {
    [$first, $second] = [$pdo->prepare('SELECT ?'), $pdo->prepare('SELECT ?')];
    $pdo->exec('SET lc_time_names = en_US');
    same([$typed($second, 2), $typed($first, '01')], [2, '01'], 'two holders');
});

// The server prepares again after a flush, and MySQL then takes the types of the values at hand.
foreach (['SELECT n + ? FROM t' => '1', 'SELECT COUNT(*) FROM t WHERE w >= ?' => '2024-01-01'] as $sql => $usual) {
    $ask($sql, $usual);
    $admin->exec('FLUSH TABLES t');
    same([$ask($sql, '1x'), $ask($sql, $usual)], [$fresh($sql, '1x'), $fresh($sql, $usual)], $sql);
}

$ask('SELECT n FROM t WHERE n > ?', 1);
$misses = $pool->stats()['statement_cache_misses'];
foreach (range(1, 5) as $request) {
    $pool->with(function (PDO $pdo) use ($typed) {
        foreach (range(1, 5) as $number) {
            $typed($statement = $pdo->prepare('SELECT n FROM t WHERE n > ?'), $number);
        }
    });
}
same($pool->stats()['statement_cache_misses'] - $misses, 0);

// A prepare clears the warnings, on MariaDB only if it has a table. A skipped one must do the same.
[$table, $none] = ['SELECT COUNT(*) FROM t', 'SELECT 1'];
foreach ([[$table], [$none], [$table, $none], [$none, $table]] as $statements) {
    foreach ([false, true] as $isExecuted) {
        $warnings = function (PDO $pdo) use ($statements, $isExecuted) {
            $pdo->exec('CREATE TABLE IF NOT EXISTS t (n INT)');
            $held = array_map($pdo->prepare(...), $statements);
            $isExecuted && end($held)->execute();
            $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
            return $pdo->query('SHOW WARNINGS')->fetchAll();
        };
        $pool->with($warnings);
        same($pool->with($warnings), $warnings($pool->dedicated()), implode('; ', $statements));
    }
}

if (!Server::isMySql()) {
    $admin->exec('CREATE TABLE v (n INT) WITH SYSTEM VERSIONING; INSERT INTO v VALUES (1); UPDATE v SET n = 2');
    same($ask('SELECT SUM(n) FROM v WHERE n > ?', 0), '2');
    $pool->with(function (PDO $pdo) use ($typed) {
        $pdo->exec("SET system_versioning_asof = '2000-01-01'");
        same($typed($pdo->prepare('SELECT SUM(n) FROM v WHERE n > ?'), 0), null);
    });
}

$pool->with(fn (PDO $pdo) => [$pdo->query('SELECT w FROM t'), $pdo->exec('DROP TABLE t')]);
$pool->with(function (PDO $pdo) {
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    same([$pdo->query('SHOW WARNINGS')->fetchAll(), one($pdo, 'SELECT @@error_count')], [[], 0], 'its table is gone');
});
echo 'ok';
?>
--EXPECT--
ok
