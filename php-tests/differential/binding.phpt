--TEST--
Placeholders, binding and attributes behave as with pdo_mysql
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Server};

require __DIR__ . '/../support/bootstrap.php';

$row = fn (string $sql, ?array $values = null) => fn (PDO $pdo) => run($pdo, $sql, $values)->fetch(PDO::FETCH_NUM);
$bound = fn (string $sql, array ...$bindings) => function (PDO $pdo) use ($sql, $bindings) {
    $statement = $pdo->prepare($sql);
    foreach ($bindings as $index => [$value, $type]) {
        $statement->bindValue($index + 1, $value instanceof Closure ? $value() : $value, $type);
    }
    return [$statement->execute(), $statement->fetchAll(PDO::FETCH_NUM)];
};
$stream = function () {
    fwrite($stream = fopen('php://memory', 'w+'), "\0\xff");
    rewind($stream);
    return $stream;
};
$attributes = array_diff([...range(0, 21), ...range(1000, 1016)], [PDO::ATTR_CLIENT_VERSION, PDO::ATTR_SERVER_INFO]);
$read = fn (PDO $pdo) => array_map(fn ($it) => Differential::outcome(fn () => $pdo->getAttribute($it)), $attributes);

(new Differential(account()))->compare([
    'repeated name' => $row('SELECT :a, :a', ['a' => 1]),
    'LIMIT with a string' => $row('SELECT 1 LIMIT ?', [1]),
    'LIMIT with PARAM_INT' => $bound('SELECT 1 LIMIT ?', ['1', PDO::PARAM_INT]),
    'execute with scalars' => $row('SELECT ?, ?, ?, ?, ?', [1, 1.5, true, false, null]),
    'bindValue' => $bound(
        'SELECT ?, ?, ?, ?, ?, ?, ?',
        ...[[1, PDO::PARAM_INT], ['7x', PDO::PARAM_INT], [true, PDO::PARAM_BOOL], ['x', PDO::PARAM_NULL]],
        ...[[5, PDO::PARAM_STR], [1.9, PDO::PARAM_INT], [null, PDO::PARAM_INT]],
    ),
    'LOB stream' => $bound('SELECT HEX(?)', [$stream, PDO::PARAM_LOB]),
    'LOB string' => $bound('SELECT HEX(?)', ["\0\xff", PDO::PARAM_LOB]),
    'LOB stream, twice' => function (PDO $pdo) use ($stream) {
        [$statement, $value] = [$pdo->prepare('SELECT HEX(?)'), $stream()];
        $statement->bindParam(1, $value, PDO::PARAM_LOB);
        return [$statement->execute(), $statement->execute(), $statement->fetchColumn(), gettype($value)];
    },
    'national string' => $bound('SELECT ?', ['é', PDO::PARAM_STR | PDO::PARAM_STR_NATL]),
    'LOB column' => function (PDO $pdo) {
        $statement = $pdo->query("SELECT x'00ff', '7'");
        $statement->bindColumn(1, $lob, PDO::PARAM_LOB);
        $statement->bindColumn(2, $number, PDO::PARAM_INT);
        return [$statement->fetch(PDO::FETCH_BOUND), stream_get_contents($lob), $number];
    },
    'collation' => $row('SELECT COLLATION(?), COERCIBILITY(?)', ['a', 'a']),
    'bindParam' => function (PDO $pdo) {
        $statement = $pdo->prepare('SELECT :v');
        $statement->bindParam('v', $value);
        foreach (['a', 'b', null, 3] as $value) {
            $seen[] = [$statement->execute(), $statement->fetchColumn()];
        }
        return $seen;
    },
    'too few' => $row('SELECT ?, ?', [1]),
    'too many' => $row('SELECT ?', [1, 2]),
    'none' => $row('SELECT ?'),
    'none with query' => fn (PDO $pdo) => $pdo->query('SELECT ?'),
    'none the second time' => fn (PDO $pdo) => run($pdo, 'SELECT ?', [1])->execute([]),
    'unknown name' => $row('SELECT :a', ['b' => 1]),
    'mixed' => $row('SELECT ?, :a', [1, 'a' => 2]),
    'upper case' => $row('SELECT :Foo_1', ['Foo_1' => 2]),
    'not placeholders' => $row("SELECT @x:=?, ':no' /* ? */ -- :c\n", [1]),
    'backticks' => fn (PDO $pdo) => run($pdo, 'SELECT ? AS `a?`', [1])->fetch(PDO::FETCH_ASSOC),
    'syntax error at prepare' => fn (PDO $pdo) => (bool) $pdo->prepare('SELEC 1'),
    'unpreparable' => fn (PDO $pdo) => run($pdo, "PREPARE s FROM 'DO 1'")->rowCount(),
    'unpreparable with values' => fn (PDO $pdo) => run($pdo, 'PREPARE s FROM :sql', ['sql' => 'DO 1'])->rowCount(),
    'statement option' => function (PDO $pdo) {
        $statement = $pdo->prepare('SELECT :a, :a', [PDO::ATTR_EMULATE_PREPARES => true]);
        return [$statement->execute(['a' => 1]), $statement->fetch(PDO::FETCH_NUM)];
    },
    'statement attribute' => fn (PDO $pdo) => $pdo->prepare('DO 1')->getAttribute(PDO::ATTR_EMULATE_PREPARES),
    'query prepares' => fn (PDO $pdo) => $pdo->query("SHOW SESSION STATUS LIKE 'Com_stmt_prepare'")->fetchColumn(1) > 0,
    '70000 placeholders' => $row('SELECT 1 IN (?' . str_repeat(', ?', 69999) . ')', range(1, 70000)),
    'debugDumpParams' => function (PDO $pdo) {
        ob_start();
        run($pdo, 'SELECT :a', ['a' => "it's"])->debugDumpParams();
        return ob_get_clean();
    },
    'attributes' => $read,
    'changed attributes' => function (PDO $pdo) use ($read) {
        $changes = [
            PDO::ATTR_AUTOCOMMIT => 0, PDO::ATTR_DEFAULT_STR_PARAM => PDO::PARAM_STR_NATL, PDO::ATTR_TIMEOUT => 1,
            PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false, PDO::MYSQL_ATTR_DIRECT_QUERY => false, 4242 => 1,
            PDO::MYSQL_ATTR_LOCAL_INFILE => true, PDO::ATTR_EMULATE_PREPARES => 'yes',
        ];
        $set = fn ($attribute, $value) => Differential::outcome(fn () => $pdo->setAttribute($attribute, $value));
        return [array_map($set, array_keys($changes), $changes), $read($pdo), $pdo->quote('a')];
    },
    'server info' => fn (PDO $pdo) => preg_replace('/[\d.]+/', 'N', $pdo->getAttribute(PDO::ATTR_SERVER_INFO)),
], [
    'native repeated name' => 'HY093', 'emulated LIMIT with a string' => '1064', 'too few' => 'HY093',
    'too many' => 'HY093', 'unknown name' => 'HY093', 'mixed' => 'HY093',
    'emulated backticks' => PHP_VERSION_ID < 80400 ? 'HY093' : null,
    'none' => 'HY093', 'none with query' => 'HY093', 'none the second time' => 'HY093', 'emulated none' => '1064',
    'emulated none with query' => '1064', 'emulated none the second time' => '1064',
    'native syntax error at prepare' => '1064', 'native statement option' => 'HY093',
    'native 70000 placeholders' => '1390', 'native unpreparable with values' => Server::isMySql() ? '1064' : null,
]);
echo 'ok';
?>
--EXPECT--
ok
