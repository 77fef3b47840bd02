--TEST--
Persistent handles share one session, as under pdo_mysql
--DESCRIPTION--
pdo_mysql leaks a persistent handle that it replaces, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Differential;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$sessions = 0;
// A key of its own for each run, as pdo_mysql's sessions outlast it.
$case = fn (callable $work) => function ($pdo, callable $open) use ($work, &$sessions) {
    $key = 'key' . ++$sessions;
    return $work(fn (array $options = []) => $open($options + [PDO::ATTR_PERSISTENT => $key]), $open);
};
$count = fn (PDO $pdo) => one($pdo, 'SELECT COUNT(*) FROM t');
$settings = fn (PDO $pdo) => array_map($pdo->getAttribute(...), [
    PDO::ATTR_PERSISTENT, PDO::ATTR_ERRMODE, PDO::ATTR_CASE, PDO::ATTR_DEFAULT_FETCH_MODE, PDO::ATTR_ORACLE_NULLS,
    PDO::ATTR_STRINGIFY_FETCHES, PDO::ATTR_AUTOCOMMIT, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY,
]);
(new Differential($account, 'CREATE TABLE IF NOT EXISTS t (n SERIAL); TRUNCATE t'))->compare([
    '40 handles' => $case(function (callable $handle) use ($count) {
        $all = array_map(fn () => $handle(), range(1, 40));
        $all[0]->beginTransaction();
        $all[39]->exec('INSERT INTO t VALUES ()');
        $seen = [count(array_unique(array_map(id(...), $all))), $all[7]->inTransaction(), $count($all[8])];
        same([...$seen, $all[0]->rollBack(), $count($all[9])], [1, true, 1, true, 0]);
    }),
    'outlasts its handles' => $case(function (callable $handle) {
        $handle()->exec('SET @a = 5; INSERT INTO t VALUES ()');
        return [$handle()->lastInsertId(), one($handle(), 'SELECT @a')];
    }),
    'freeing the last rolls back' => $case(function (callable $handle) use ($count) {
        $handle()->exec('BEGIN; INSERT INTO t VALUES ()');
        return [$handle()->inTransaction(), $count($handle())];
    }),
    'freeing one of two does before PHP 8.4' => $case(function (callable $handle) use ($count) {
        ($first = $handle())->exec('BEGIN; INSERT INTO t VALUES ()');
        return [$count($handle()), $first->inTransaction(), $count($first)];
    }),
    'but not amid rows' => $case(function (callable $handle) {
        [$first, $second] = [$handle([PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]), $handle()];
        $first->beginTransaction();
        $rows = $first->query(numbers(1000));
        unset($second);
        return [count($rows->fetchAll()), $first->inTransaction()];
    }),
    'attributes' => $case(function (callable $handle) use ($settings) {
        $first = $handle([PDO::ATTR_CASE => PDO::CASE_UPPER, PDO::ATTR_ERRMODE => 0, PDO::ATTR_AUTOCOMMIT => false]);
        $seen = [$settings($first), $settings($second = $handle([PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false]))];
        $second->setAttribute(PDO::ATTR_DEFAULT_FETCH_MODE, PDO::FETCH_NUM);
        $second->setAttribute(PDO::ATTR_ORACLE_NULLS, PDO::NULL_TO_STRING);
        $second->setAttribute(PDO::ATTR_STRINGIFY_FETCHES, true);
        return [$seen, $settings($first), $first->query('SELECT @@autocommit, NULL')->fetchAll()];
    }),
    'keys' => $case(function (callable $handle, callable $open) {
        $keys = [true, '1', 2, 'a', 'b', '0', '', null];
        $handles = array_map(fn ($key) => $open([PDO::ATTR_PERSISTENT => $key]), $keys);
        $ids = array_map(id(...), $handles);
        $isPersistent = fn (PDO $pdo) => $pdo->getAttribute(PDO::ATTR_PERSISTENT);
        return [array_map(fn ($id) => array_search($id, $ids), $ids), array_map($isPersistent, $handles)];
    }),
    'killed' => $case(function (callable $handle) use ($account) {
        $account->kill($id = id($handle()));
        return id(@$handle()) > $id;
    }),
]);

// pdo_mysql reads freed memory here.
$id = id($pdo = new PDO($account->dsn(), options: [PDO::ATTR_PERSISTENT => 'again']));
$pdo->__construct($account->dsn(), options: [PDO::ATTR_PERSISTENT => 'again']);
same(id($pdo), $id);
echo 'ok';
?>
--EXPECT--
ok
