--TEST--
After any statement of a preamble that was run ahead, its rows and SHOW WARNINGS are those of pdo_mysql
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('pdo_mysql');
?>
--FILE--
<?php
use RustPool\Testing\Preambles;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$look = function (PDO $pdo, array $statements, Closure $intrude): array {
    $rows = Preambles::send($pdo, $statements);
    $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    $warnings = fn () => [$intrude(), $pdo->query('SHOW WARNINGS')->fetchAll()][1];
    return [$rows, $warnings(), $warnings()];
};
[$number, $warned] = [0, 0];
foreach (Preambles::all($account->name) as $name => $preamble) {
    $dsn = "{$account->dsn()};charset=utf8mb4";
    $dsn = Preambles::hasDatabase($preamble) ? $dsn : str_replace("dbname=$account->name;", '', $dsn);
    foreach ([[true, false], [true, true], [false, false], [false, true]] as [$emulate, $multiplex]) {
        $options = [PDO::ATTR_EMULATE_PREPARES => $emulate, PDO::ATTR_STRINGIFY_FETCHES => $multiplex];
        $pool = new RustPool($dsn, 1, $options + ['multiplex' => $multiplex, 'timeout' => 60 + $number++]);
        $whole = fn () => $pool->with(fn (PDO $pdo) => [Preambles::send($pdo, $preamble), $pdo->exec('DO 0')]);
        $intrude = fn () => $multiplex && $pool->get()->exec('DO 1 / 0');
        foreach (range(0, count($preamble)) as $length) {
            $statements = array_slice($preamble, 0, $length);
            $expected = $look(new PDO($dsn, options: $options), $statements, fn () => null);
            $warned += count($expected[1]);
            foreach ($multiplex ? [fn () => null, $intrude] : [$intrude] as $between) {
                array_map($whole, range(1, 4));
                same($pool->with(fn ($pdo) => $look($pdo, $statements, $between)), $expected, "$name, $length");
            }
        }
        $pool->drain();
    }
}
same($warned > 0, true, 'some have warned');
echo 'ok';
?>
--EXPECT--
ok
