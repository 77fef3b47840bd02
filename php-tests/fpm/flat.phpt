--TEST--
Over 100,000 requests a worker's memory, descriptors and threads stay flat
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$fpm = new Fpm(1, ['DSN' => $account->dsn()]);
$script = $fpm->script('$n = (int) $_GET["n"];
    $pool = new RustPool(getenv("DSN"), 2, [PDO::ATTR_EMULATE_PREPARES => $n % 2]);
    $query = fn ($pdo) => $pdo->query("SELECT " . $n % 50 . ", NOW(), REPEAT(\'x\', 300)")->fetchColumn();
    echo match ($n % 100) {
        0, 1 => $pool->parallel([$query, $query])[1],
        2 => $pool->transaction($query),
        3 => $query($pool->dedicated()),
        4 => $pool->with(fn ($pdo) => $pdo->exec("SET @a = 1") + $query($pdo)),
        5 => $pool->with(fn ($pdo) => exit((string) $query($pdo))),
        6 => $query($pool->get()) . $pool->drain(),
        default => $query($pool->get()),
    };');
$client = $fpm->connect();
$after = function (int $requests) use ($client, $script, $fpm) {
    for ($n = 0; $n < $requests; $n++) {
        same($client->request($script, ['n' => $n]), (string) ($n % 50));
    }
    return footprint($fpm->workers()[0]);
};
$share = getenv('RUSTPOOL_VALGRIND') ? 10 : 1;
[$early, $late] = [$after(10000 / $share), $after(90000 / $share)];
same([$late['fds'], $late['threads']], [$early['fds'], 2]);
same(max($late['memory'] - $early['memory'], 512), 512, 'growth in KiB');
echo 'ok';
?>
--EXPECT--
ok
