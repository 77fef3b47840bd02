--TEST--
Tenants that share a capped connection are served in order, each in its own database
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Runtime::skipIfAbsent();
?>
--FILE--
<?php
use RustPool\Testing\{Account, Runtime, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$names = array_map($account->addDatabase(...), range(1, 3));
$pool = fn (int $turn, array $options) => new RustPool($account->dsn(database: $names[$turn % 3]), 2, $options);
$order = [];
$task = function (int $turn, array $options) use ($pool, $names, &$order) {
    $pdo = $pool($turn, $options + ['timeout' => 60])->get();
    $order[] = $turn;
    $pdo->exec("SET time_zone = '+0" . $turn % 2 . ":00'");
    $turn % 5 || $pdo->exec('DO @a := 1');
    Runtime::pause();
    same(one($pdo, 'SELECT CONCAT(DATABASE(), @@time_zone)'), $names[$turn % 3] . '+0' . $turn % 2 . ':00');
    return id($pdo);
};
$all = fn (array $options) => Runtime::run(...array_map(fn ($turn) => fn () => $task($turn, $options), range(0, 29)));
same([count(array_unique($all(['host_max' => 1]))), $order], [1, range(0, 29)]);
same(count(array_unique($all([]))) <= 3 * 2, true);

// A warmer takes what another tenant has returned, and does not wait for the rest.
$pool(0, ['host_max' => 1, 'timeout' => 60])->drain();
[$busy, $cold] = [$pool(0, ['host_max' => 2]), $pool(1, ['host_max' => 2])];
$held = [$busy->get(), $busy->get()];
Runtime::run(fn () => $cold->warm(2));
same($cold->stats()['open'], 0);
array_map($busy->put(...), $held);
Runtime::run(fn () => $cold->warm(2));
stats_become($cold, ['open' => 2, 'created' => 0]);
$cold->drain();

// Tenants that cannot share take turns at the permit, however busy one is.
$server->admin()->exec("SET GLOBAL init_connect = 'DO 1'");
[$busy, $other, $isServed] = [$pool(0, ['host_max' => 1]), $pool(1, ['host_max' => 1]), false];
$loop = function () use ($busy, &$isServed) {
    while (!$isServed) {
        $busy->with(fn () => Runtime::pause());
    }
};
Runtime::run($loop, $loop, function () use ($other, &$isServed) {
    Runtime::pause();
    $isServed = attempt(fn () => $other->with(id(...)));
});
same(is_int($isServed), true);

// A password's closure may suspend. If it throws, the next waiter's is asked.
$calls = 0;
$password = function () use (&$calls) {
    Runtime::pause();
    return ++$calls === 1 ? throw new LogicException('no token') : Account::PASSWORD;
};
$rotating = $account->pool(1, ['name' => 'rotating', 'password' => $password, 'timeout' => 60]);
$outcomes = Runtime::run(...array_fill(0, 5, fn () => get_debug_type(attempt(fn () => $rotating->with(id(...))))));
same([$outcomes, $calls], [['LogicException', 'int', 'int', 'int', 'int'], 2]);
echo 'ok';
?>
--EXPECT--
ok
