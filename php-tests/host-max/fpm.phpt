--TEST--
64 workers share 8 connections through 20,000 requests, and a killed worker fails only its own
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\Fpm;

require __DIR__ . '/../support/bootstrap.php';

$account = account('WITH MAX_USER_CONNECTIONS 8');
$fpm = new Fpm(64, ['DSN' => $account->dsn()]);
$script = $fpm->script('$pool = new RustPool(getenv("DSN"), 10, ["host_max" => 8, "timeout" => 20]);
    echo $pool->get()->query("SELECT " . (int) $_GET["token"])->fetchColumn(), " ", getmypid();');
$load = function (int $requests, callable $meanwhile) use ($fpm, $script) {
    [$served, $lost] = [[], 0];
    $fpm->load($script, 64, function () use (&$requests, $meanwhile) {
        $meanwhile($requests);
        return $requests-- > 0 ? ['token' => $requests] : null;
    }, function (?string $response, array $query) use (&$served, &$lost) {
        if ($response === null) {
            return $lost++;
        }
        same(strtok($response, ' '), (string) $query['token'], $response);
        $pid = strtok(' ');
        $served[$pid] = ($served[$pid] ?? 0) + 1;
    });
    return [$served, $lost];
};

[$served, $lost] = $load(20000, 'abs');
same([count($served), array_sum($served), $lost], [64, 20000, 0]);
same(min($served) > 20000 / 64 / 10, true, 'the least served worker got ' . min($served));

mt_srand(6);
$killed = 0;
[$served, $lost] = $load(5000, function (int $left) use ($fpm, &$killed) {
    if ($left > 0 && $left % 200 === 0) {
        $workers = $fpm->workers();
        $killed += posix_kill($workers[array_rand($workers)], SIGKILL);
    }
});
same([$killed, $lost <= $killed, array_sum($served) + $lost], [25, true, 5000]);
echo 'ok';
?>
--EXPECT--
ok
