--TEST--
A Closure as the password is called for each login that a caller needs, and for nothing else
--INI--
zend.exception_ignore_args=0
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
[$secret, $calls] = [Account::PASSWORD, 0];
$password = function () use (&$secret, &$calls) {
    $calls++;
    return $secret instanceof Throwable ? throw $secret : $secret;
};
$make = fn (string $name, Closure $password, int $max = 3) => $account->pool($max, compact('name', 'password'));
$pool = $make('app', $password);
same($calls, 0);
$id = $pool->with(id(...));
same([$pool->with(id(...)), $make('app', fn () => 'wrong')->with(id(...)), $calls], [$id, $id, 1]);

// The name stands for the password.
throws(PDOException::class, '[1045]', $make('other', fn () => 'wrong')->get(...));
throws(PDOException::class, '[1045]', $account->pool(3, ['name' => 'app', 'password' => ''])->get(...));
same($account->pool(3, ['name' => 'app'])->with(id(...)) === $id, false);
throws(ValueError::class, 'needs the option "name"', fn () => $account->pool(3, ['password' => $password]));
throws(ValueError::class, 'or a Closure', fn () => $account->pool(3, ['name' => 'a', 'password' => [$pool, 'get']]));

$account->admin()->exec("ALTER USER $account->name IDENTIFIED BY '" . ($secret = 'hunter2-new') . "'");
$held = [$pool->get(), $pool->get(), $pool->dedicated()];
same([id($held[0]), $calls], [$id, 3]);
$pool->warm(3);
same([$pool->stats()['open'], $calls], [3, 4]);
ob_start();
var_dump($pool, $held, (array) $pool);
lacks(ob_get_clean() . RustPool::metrics(), 'hunter2');
unset($held);

$pool->drain();
$calls = [
    $pool->get(...), $pool->warm(...), $pool->dedicated(...), fn () => $pool->parallel([id(...), id(...)]),
    fn () => $pool->transaction(id(...)),
];
foreach ($calls as $call) {
    [$calls, $secret] = [0, new LogicException('the vault is down')];
    same(attempt($call), $secret);
}
$secret = null;
throws(TypeError::class, 'must return a string', $pool->get(...));
$secret = "hunter2\0";
lacks((string) throws(ValueError::class, 'without NUL', $pool->get(...)), 'hunter2');
stats_become($pool, ['open' => 0, 'waiting' => 0, 'in_use' => 0]);
$secret = 'hunter2-new';
same(count([$pool->get(), $pool->get(), $pool->get()]), 3, 'no room was lost');

// It may use its own pool, or drop it.
$depth = 0;
$nested = $make('nested', function () use (&$nested, &$depth) {
    $depth++;
    attempt(fn () => $nested->get(0.05));
    $nested = null;
    return 'hunter2-new';
});
same([one($nested->get(), 'SELECT 1'), $depth], [1, 4]);

// A cycle through it does not keep a connection.
$owner = new stdClass();
$owner->pool = $make('cycle', fn () => $owner ? 'hunter2-new' : '');
$owner->pdo = $owner->pool->get();
unset($owner);
gc_collect_cycles();
same(metric('connections{pool="cycle",state="in_use"}'), 0.0);

// A PDO that outlives the closure and has to move gets the last password's error, once.
$relay = new RustPool\Testing\Relay($account->server->port);
$options = ['name' => 'brief', 'reset' => 'auto'];
$brief = fn () => new RustPool($account->dsn($relay->port), 1, $options + ['password' => fn () => $secret]);
$brief()->with(fn ($pdo) => $pdo->exec('SET NAMES latin1'));
usleep(50000);
$pdo = $brief()->get();
$account->admin()->exec("ALTER USER $account->name IDENTIFIED BY 'third'");
$relay->reset();
throws(PDOException::class, '1045', fn () => id($pdo));
same(metric('connect_errors_total{pool="brief"}'), 1.0);
echo 'ok';
?>
--EXPECT--
ok
