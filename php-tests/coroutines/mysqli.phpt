--TEST--
A mysqli call suspends only its coroutine, and no other one can free what it uses
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
RustPool\Testing\Runtime::skipIfAbsent();
?>
--INI--
rustpool.takeover=1
rustpool.max=2
rustpool.timeout=60
--FILE--
<?php
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$admin = $account->admin();
$lock = "GET_LOCK('$account->name', 60)";
$isBlocked = fn () => $account->connections("state = 'User lock'") !== [];
/** `$meanwhile` runs while `$waits` is suspended in a statement that takes the lock. */
$during = function (callable $waits, callable $meanwhile) use ($admin, $lock, $isBlocked) {
    $admin->exec("DO $lock");
    return Runtime::run($waits, function () use ($admin, $meanwhile, $isBlocked) {
        Runtime::until($isBlocked);
        $meanwhile();
        $admin->exec('DO RELEASE_ALL_LOCKS()');
    })[0];
};
$isRefused = fn (callable $call) => throws(Error::class, 'in use by another coroutine', $call);

$link = $account->link();
$idle = $link->prepare('SELECT 1');
$statement = $link->prepare("SELECT $lock");
same($during(fn () => one($link, "SELECT $lock"), function () use ($account, $link, &$idle, $statement, $isRefused) {
    $calls = [$link->close(...), fn () => mysqli_close($link), $link->commit(...), $statement->close(...)];
    array_map($isRefused, $calls);
    $idle = null;
    same([$link->errno, one($account->link(), 'SELECT 2')], [0, '2']);
}), '1');
$link->query('DO RELEASE_ALL_LOCKS()');

// The link's last holder goes while its statement waits.
$isLost = fn () => [throws(mysqli_sql_exception::class, 'gone away', $statement->execute(...))];
$during($isLost, function () use (&$link) {
    $link = null;
});

// A connect waits for the pool, on a new object, a closed one, and one that has had another login.
$elsewhere = $account->link(database: null);
$closed = $account->link();
$closed->close();
$port = $account->server->port;
foreach ([[mysqli_init(), 'real_connect'], [$closed, 'connect'], [$elsewhere, 'connect']] as [$next, $method]) {
    $link?->close();
    $link = $next;
    $held = [$account->link(), $account->link()];
    $connect = function () use ($link, $method, $account, $port) {
        ini_set('mysqli.default_user', strrev(strrev($account->name)));
        $link->$method('127.0.0.1', null, $account::PASSWORD, $account->name, $port);
    };
    Runtime::run($connect, function () use ($link, $connect, &$held, $isRefused) {
        Runtime::pause();
        array_map($isRefused, [$link->close(...), $connect]);
        throws(Error::class, '', fn () => $link->server_info);
        $held = [];
    });
    same(one($link, 'SELECT CURRENT_USER()'), "$account->name@%");
}

// A cancelled wait ends the link, with the runtime's own exception where it has one.
$waits = function () use ($link, $lock, &$cancel) {
    $cancel = Runtime::canceller();
    return [attempt(fn () => $link->query("SELECT $lock"))];
};
[$thrown] = $during($waits, function () use (&$cancel) {
    $cancel();
    Runtime::pause();
});
same($thrown::class, Runtime::name() === 'swoole' ? mysqli_sql_exception::class : RuntimeException::class);
contains($thrown->getMessage(), 'cancel');
throws(mysqli_sql_exception::class, 'gone away', fn () => $link->query('DO 0'));

// Many links take turns on two connections.
ini_set('rustpool.multiplex', '1');
$task = fn (int $number) => function () use ($account, $number) {
    $link = $account->link();
    $link->query("SET @own = $number");
    Runtime::pause();
    return (int) $link->execute_query('SELECT @own + ?', [0])->fetch_column();
};
same(Runtime::run(...array_map($task, range(1, 12))), range(1, 12));
// The exception's trace is in a cycle, which valgrind would take for a leak.
unset($thrown, $cancel);
gc_collect_cycles();
echo 'ok';
?>
--EXPECT--
ok
