--TEST--
A cleaner that removes or empties the shared files under load fails no request, and there is soon one cap again
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Fpm, Worker};

require __DIR__ . '/../support/bootstrap.php';

[$account, $dir] = [account(), temp_dir()];
$options = ['host_max' => 2, 'multiplex' => true, 'timeout' => 30, 'name' => 'cleaned'];
$ini = ['rustpool.shared_dir' => $dir];
$fpm = new Fpm(8, ['DSN' => $account->dsn(), 'OPTIONS' => json_encode($options)], ini: $ini);
$workers = $fpm->workers();
$script = $fpm->script('$pdo = (new RustPool(getenv("DSN"), 2, json_decode(getenv("OPTIONS"), true)))->get();
    $pdo->exec("SET @token = " . (int) $_GET["token"]);
    usleep(1000);
    echo $pdo->query("SELECT @token FROM information_schema.engines")->fetchColumn();
    $_GET["token"] % 50 || [RustPool::metrics(), RustPool::connections()];');
/** Runs requests for as long as `$goesOn` says so. */
$load = function (callable $goesOn) use ($fpm, $script) {
    $token = 0;
    $next = function () use (&$token, $goesOn) {
        return $goesOn($token) ? ['token' => ++$token] : null;
    };
    $fpm->load($script, 8, $next, fn ($response, $query) => same($response, "$query[token]", $fpm->log()));
};
$files = fn (string $pattern) => glob("$dir/*/$pattern");
$empty = fn (string $path) => is_file($path) && ftruncate(fopen($path, 'r+'), 0);
$cleaners = [
    'the folder' => fn () => [array_map(unlink(...), $files('*')), @rmdir(glob("$dir/*")[0])],
    'emptied' => fn () => array_map($empty, $files('*')),
];
foreach (['places-*', 'permits-*', 'queue-*.*', 'index-*', 'mail-*', 'metrics-*'] as $pattern) {
    $cleaners[$pattern] = fn () => array_map(unlink(...), $files($pattern));
}
foreach ($cleaners as $name => $clean) {
    $load(fn (int $sent) => $sent === 100 ? (bool) $clean() : $sent < 200);
    $newcomer = new Worker($account, 2, $options, $ini);
    $count = fn (string $series) => metric("$series{pool=\"cleaned\"}", $newcomer->run('RustPool::metrics()'));
    eventually(function () use ($load, $newcomer, $account, $count) {
        $before = [$count('created_total'), $count('hand_overs_total')];
        $load(fn (int $sent) => $sent < 100);
        same($newcomer->run('present_id($pool->get()) > 0'), true);
        $onlyMoves = $count('created_total') === $before[0] && $count('hand_overs_total') > $before[1];
        return $onlyMoves && count($account->connections(Account::NOT_CLOSING)) <= 2;
    });
    same($fpm->workers(), $workers, $name);
}

// A worker that could not join again at once, as the whole directory was gone, does so later.
[$account, $dir] = [account(), temp_dir() . '/shared'];
mkdir($dir);
$start = fn () => new Worker($account, 1, ['host_max' => 1, 'timeout' => 30], ['rustpool.shared_dir' => $dir]);
$holder = $start();
$holder->run('id($pool->get())');
exec('rm -r ' . escapeshellarg($dir));
usleep(1_500_000);
mkdir($dir);
same($start()->run('id($pool->get()) > 0'), true);
becomes(fn () => $account->connections(), []);
echo 'ok';
?>
--EXPECT--
ok
