--TEST--
rustpool.idle_pools bounds the pools that keep connections, and a pool without any has no descriptor
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$accounts = array_map(fn () => $server->account(), range(1, getenv('RUSTPOOL_VALGRIND') ? 12 : 100));
$admin = $server->admin();
$open = fn () => run($admin, "SELECT db FROM information_schema.processlist WHERE user LIKE 't%' ORDER BY id")
    ->fetchAll(PDO::FETCH_COLUMN);
$names = fn (array $accounts) => array_column($accounts, 'name');
// The connections that have made the accounts close in the background.
becomes(fn () => one($admin, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'root'"), 1);
usleep(100_000);
$descriptors = footprint()['fds'];

foreach ([[], ['host_max' => 2]] as $options) {
    $pools = array_map(fn ($account) => $account->pool(2, $options), $accounts);
    same(footprint()['fds'], $descriptors);
    array_map(fn ($pool) => $pool->with(id(...)), $pools);
    becomes($open, $names(array_slice($accounts, -8)));
    array_map(fn ($pool) => $pool->drain(), $pools);
    becomes(fn () => [footprint()['fds'], footprint()['threads']], [$descriptors, 2]);
}
[$a, $b, $c, $d] = $accounts;
same(metric("closed_total{pool=\"$a->name@127.0.0.1:$server->port/$a->name\",reason=\"idle_pools\"}"), 2.0);

// The least recently used goes. Tenants count as one, and min_idle does not count.
ini_set('rustpool.idle_pools', ' 2 ');
$tenant = new RustPool($a->dsn(database: $second = $a->addDatabase('b')));
$d->pool(1, ['min_idle' => 1])->warm(1);
$held = [$a->pool()->get(), $tenant->get(), $b->pool()->get()];
unset($held);
$a->pool()->with(id(...));
$c->pool()->warm(1);
becomes($open, [$d->name, $a->name, $second, $c->name]);

ini_set('rustpool.idle_pools', 'off');
array_map(fn ($account) => $account->pool()->with(id(...)), array_slice($accounts, 0, 12));
same(count($open()), 12 + 2);

// Tenants that cannot share count one by one.
$admin->exec("SET GLOBAL init_connect = 'DO 1'");
array_map(fn ($account) => $account->pool()->drain(), $accounts);
ini_set('rustpool.idle_pools', '2');
$databases = array_map($a->addDatabase(...), range(1, 4));
array_map(fn ($name) => (new RustPool($a->dsn(database: $name), 10, ['reset' => 'auto']))->with(id(...)), $databases);
becomes($open, [$d->name, ...array_slice($databases, -2)]);

foreach (['0', 'many', '-1', '1.5'] as $bad) {
    ini_set('rustpool.idle_pools', $bad);
    throws(ValueError::class, 'rustpool.idle_pools must be a whole number from 1 to 10000, or off', $a->pool(...));
}
echo 'ok';
?>
--EXPECT--
ok
