--TEST--
A pipeline gives what its statements give one by one in pdo_mysql
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Hunt\Catalog};

require __DIR__ . '/../support/bootstrap.php';

class Labelled extends PDOStatement
{
    protected function __construct(public string $label)
    {
    }
}

$account = account();
array_map($account->admin()->exec(...), [...Catalog::SCHEMA, Catalog::ROWS]);
$each = fn (string $sql) => array_map(fn ($value) => [$sql, [$value]], Catalog::VALUES);
$pipelines = [
    'keys' => ['a' => 'SELECT * FROM t', 7 => ['SELECT 1'], "\xff" => ['SELECT 2', null], -1 => ['SELECT 3', []]],
    'named' => [['SELECT :a, :b FROM t WHERE id = :c', ['c' => 1, ':b' => null, 'a' => "it's; --"]]],
    'no rows' => ['SELECT id FROM t WHERE 0', 'SELECT 1;', '(SELECT 1) UNION (SELECT 2)'],
    'columns that follow the value' => $each('SELECT ?'),
    'types that follow the value' => [...$each('SELECT 2 * ?'), ...$each('SELECT id FROM t WHERE y < ?')],
    'warnings' => ['SELECT 1 / 0', 'SELECT @@warning_count', 'SELECT * FROM t', 'SELECT @@warning_count'],
    'counts' => ['SELECT * FROM t', 'SELECT FOUND_ROWS()', 'SELECT ROW_COUNT()', 'SELECT 1', 'SELECT FOUND_ROWS()'],
    'a warning at the prepare' => ['SELECT * FROM t', "SELECT 1 + 'x', _utf8'a'", 'SELECT 1'],
    'first error' => ['SELECT 1', 'SELECT (SELECT id FROM t)', 'SELECT nope', 'SELECT * FROM t', 'SELECT FROM'],
    'an error after rows' => ['SELECT id, (SELECT id FROM t i WHERE i.id <= t.id) FROM t', 'SELECT 2'],
    'too few' => ['SELECT 1', ['SELECT ?, ?', [1]]],
    'too many' => [['SELECT ?', [1, 2]]],
    'a gap' => [['SELECT ?, ?', [0 => 1, PHP_INT_MAX - 1 => 2]]],
    'mixed placeholders' => [['SELECT ?, :a', [1]]],
    'large' => ["SELECT REPEAT('x', 300000)", ['SELECT MD5(?)', [str_repeat('y', 2 << 20)]], 'SELECT 1'],
    'none' => [],
];
$variants = [
    [],
    [PDO::ATTR_STRINGIFY_FETCHES => true, PDO::ATTR_CASE => PDO::CASE_UPPER, PDO::MYSQL_ATTR_COMPRESS => true],
    [PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_OBJ, PDO::ATTR_STATEMENT_CLASS => [Labelled::class, ['mine']]],
    [PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false, PDO::ATTR_AUTOCOMMIT => false],
];
$failed = [];
foreach ([true, false] as $emulate) {
    foreach ($variants as $options) {
        $options += [PDO::ATTR_EMULATE_PREPARES => $emulate];
        $pool = new RustPool($dsn = $account->dsn() . ';charset=utf8mb4', 1, $options);
        foreach ($pipelines as $name => $queries) {
            $see = fn (PDO $pdo) => var_export([
                $outcome = Differential::outcome(fn () => Differential::pipeline($pdo, $queries)),
                // A mistake in the parameters may be found before anything is sent.
                ($outcome[1] ?? null) === 'HY093' ?: [$pdo->inTransaction(), run($pdo, 'SHOW WARNINGS')->fetchAll()],
            ], true);
            $theirs = $see(new PDO($dsn, null, null, $options));
            same($pool->with($see), $theirs, "$name, cold");
            same($pool->with($see), $theirs, "$name, warm");
            str_contains($theirs, 'SQLSTATE') && $failed[$name] = true;
        }
    }
}
$meant = ['first error', 'an error after rows', 'too few', 'too many', 'a gap', 'mixed placeholders'];
same(array_values(array_intersect($meant, array_keys($failed))), $meant);
// MySQL refuses some of the values as dates.
same(array_diff(array_keys($failed), $meant, ['types that follow the value']), []);
echo 'ok';
?>
--EXPECT--
ok
