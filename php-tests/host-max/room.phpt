--TEST--
The shared folder reuses the room of names and accounts that have gone
--FILE--
<?php
use RustPool\Testing\{Process, Worker};

require __DIR__ . '/../support/bootstrap.php';

[$account, $dir] = [account(), temp_dir()];
$ini = ['rustpool.shared_dir' => $dir];
$options = ['host_max' => 1, 'timeout' => 0.1, 'name' => 'stays'];
$stays = new Worker($account, 1, $options, $ini);
same($stays->run('one($held = $pool->get(), "SELECT 1")'), 1);
$bytes = fn () => array_sum(array_map(fn ($path) => stat($path)['blocks'] * 512, glob("$dir/*/*")));

foreach (range(0, 39) as $batch) {
    $names = 'foreach (range(1, 500) as $n) {
        $all[] = new RustPool(getenv("DSN"), 1, ["name" => "' . $batch . '-$n"]);
    }';
    Process::output(Process::php($names, $ini), ['DSN' => $account->dsn()]);
}
$metrics = $stays->run('RustPool::metrics()');
same([metric('acquired_total{pool="stays"}', $metrics), metric('acquired_total{pool="39-500"}', $metrics)], [1.0, 0.0]);
same(substr_count($metrics, "\nrustpool_acquired_total{") < 1100, true, 'names');
same($bytes() < 2 << 20, true, "{$bytes()} bytes for 20,000 names");

foreach (range(0, 11) as $batch) {
    $accounts = 'foreach (range(1, 200) as $n) {
        new RustPool(getenv("DSN"), 1, ["user" => "u' . $batch . '_$n", "host_max" => 1, "name" => "passes"]);
    }';
    Process::output(Process::php($accounts, $ini), ['DSN' => strstr($account->dsn(), ';user=', true)]);
}
same(count(glob("$dir/*/places-*")) < 300, true, 'accounts');
same($bytes() < 10 << 20, true, "{$bytes()} bytes for 2,400 accounts");
contains((new Worker($account, 1, $options, $ini))->run('id($pool->get())'), 'all 1 places of host_max taken');
echo 'ok';
?>
--EXPECT--
ok
