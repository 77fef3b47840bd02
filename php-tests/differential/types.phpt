--TEST--
Every column type gives pdo_mysql's values, types and metadata, for known and random values
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\{Differential, Server};

require __DIR__ . '/../support/bootstrap.php';

mt_srand(20261225);
$digits = fn (int $count) => implode(array_map(fn () => mt_rand(0, 9), range(1, $count)));
$between = fn (int $low, int $high) => fn () => mt_rand($low, $high);
$signed = fn (callable $make) => fn () => (mt_rand(0, 1) ? '-' : '') . $make();
$float = fn (int $exponent) => $signed(fn () => '0.' . $digits(mt_rand(1, 17)) . 'e' . mt_rand(-$exponent, $exponent));
$decimal = fn (int $whole, int $part) => $signed(fn () => $digits(mt_rand(1, $whole)) . '.' . $digits($part));
$bytes = fn (int $most) => fn () => (
    "x'" . bin2hex(implode(array_map(fn () => chr(mt_rand()), range(1, mt_rand(1, $most))))) . "'"
);
$text = fn (int $most) => fn () => "'" . str_repeat(['a', 'é', '€', '😀', ' '][mt_rand(0, 4)], mt_rand(0, $most)) . "'";
$moment = fn () => "'" . gmdate('Y-m-d H:i:s', mt_rand(200000, 2000000000)) . '.' . $digits(6) . "'";
$time = fn () => sprintf("'%d:%02d:%02d.%s'", mt_rand(-837, 837), mt_rand(0, 59), mt_rand(0, 59), $digits(6));
$types =
    [
        'TINYINT(1)' => [$between(-128, 127), 1],
        'TINYINT UNSIGNED' => [$between(0, 255), 255],
        'SMALLINT' => [$between(-32768, 32767), -2],
        'MEDIUMINT' => [$between(-8388608, 8388607), 3],
        'INT' => [$between(-2147483648, 2147483647)],
        'INT UNSIGNED' => [$between(0, 4294967295), 4294967295],
        'INT(5) ZEROFILL' => [$between(0, 999999), 42],
        'BIGINT' => [$signed(fn () => $digits(18)), PHP_INT_MIN, PHP_INT_MAX],
        'BIGINT UNSIGNED' => [fn () => $digits(19), 5, '18446744073709551615'],
        'BIGINT ZEROFILL' => [fn () => $digits(19), 5, '18446744073709551615'],
        'DECIMAL(10,2)' => [$decimal(7, 2), 1.5],
        'DECIMAL(65,30)' => [$decimal(35, 30)],
        'FLOAT' => [$float(30), 0.1, 1234567.89, 0],
        'FLOAT(7,3)' => [$decimal(3, 3), 1.1],
        'DOUBLE' => [$float(300), '0.1e0 + 0.2e0', '1e25'],
        'DOUBLE(8,2)' => [$decimal(5, 2), 3],
        'DOUBLE(8,2) ZEROFILL' => [fn () => $digits(3) . '.5', 3],
        'BIT(1)' => [$between(0, 1), "b'1'"],
        'BIT(16)' => [$between(0, 65535), 258],
        'BIT(64)' => [fn () => $digits(19), '18446744073709551615'],
        'YEAR' => [$between(1901, 2155), 2024, 0],
        'DATE' => [$moment, "'2024-01-02'", "'0000-00-00'"],
        'DATETIME' => [$moment, "'2024-01-02 00:00:00'", "'0000-00-00 00:00:00'"],
        'DATETIME(3)' => [$moment, "'2024-01-02 03:04:05.12'"],
        'DATETIME(6)' => [$moment, "'2024-01-02 03:04:05'"],
        'TIMESTAMP NULL' => [$moment, "'2024-01-02 03:04:05'"],
        'TIME' => [$time, "'-838:59:59'", "'00:00:00'"],
        'TIME(2)' => [$time, "'01:02:03.5'", "'00:00:00'", "'-00:00:00.5'"],
        'CHAR(3)' => [$text(3), "'a'"],
        'VARCHAR(300)' => [$text(300), "'é'"],
        'BINARY(4)' => [$bytes(4)],
        'VARBINARY(4)' => [$bytes(4), "x'00ff'"],
        'TINYTEXT' => [$text(60)],
        'TEXT' => [$text(999), "''"],
        'MEDIUMBLOB' => [$bytes(999)],
        'LONGBLOB' => [$bytes(999), "x'00ff'", "REPEAT('x', 70000)"],
        'JSON' => [fn () => "'[" . mt_rand() . "]'", '\'{"a":1}\''],
        "ENUM('a','b')" => [$between(1, 2), "'b'"],
        "SET('a','b')" => [$between(0, 3), "'a,b'"],
        'POINT' => [fn () => 'POINT(' . mt_rand() . ', 1)'],
    ]
    + (
        Server::isMySql()
            ? []
            : [
                'UUID' => [
                    fn () => "'123e4567-e89b-12d3-a456-{$digits(12)}'",
                    "'123e4567-e89b-12d3-a456-426655440000'",
                ],
                'INET6' => [fn () => "'::" . mt_rand(1, 9999) . "'"],
            ]
    );

$account = account();
$cases = [];
foreach (array_keys($types) as $index => $type) {
    $values = ['NULL', ...array_slice($types[$type], 1), ...array_map($types[$type][0], range(1, 100))];
    $account->admin()->exec("SET sql_mode = ''; CREATE TABLE t$index (v $type);
        INSERT INTO t$index VALUES ("
    . implode('), (', $values)
    . ')');
    foreach (['' => [], ' stringified' => [PDO::ATTR_STRINGIFY_FETCHES => true]] as $mode => $options) {
        $cases["$type$mode"] = function (PDO $pdo, callable $open) use ($index, $options, $values) {
            $rows = $open($options)->query("SELECT v FROM t$index");
            same($rows->rowCount(), count($values));
            return [$rows->getColumnMeta(0), $rows->fetchAll(PDO::FETCH_COLUMN)];
        };
    }
}
(new Differential($account))->compare($cases);
echo 'ok';
?>
--EXPECT--
ok
