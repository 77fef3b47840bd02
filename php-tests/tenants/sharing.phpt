--TEST--
Pools that differ in their database share connections, and each keeps its own limit and numbers
--FILE--
<?php
use RustPool\Testing\{Relay, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch();
$account = $server->account();
$admin = $account->admin();
$names = array_map($account->addDatabase(...), [...range(1, 169), ' a-b', 'é']);
array_map(fn ($name) => $admin->exec("CREATE VIEW `$name`.t AS SELECT '$name' v"), $names);
$logins = fn () => (int) run($admin, "SHOW GLOBAL STATUS LIKE 'Connections'")->fetchColumn(1);
$relay = new Relay($server->port);
$dsn = fn (string $name) => $account->dsn($relay->port, database: $name) . ';charset=utf8mb4';
$native = [PDO::ATTR_EMULATE_PREPARES => false];
$pool = fn (string $name, int $max = 1, array $options = []) => new RustPool($dsn($name), $max, $options + $native);
$where = fn (PDO $pdo) => one($pdo, 'SELECT v FROM t');
[$a, $b] = $names;

ini_set('rustpool.takeover', '1');
ini_set('rustpool.max', '1');
$laravel = function (string $name) use ($dsn, $native) {
    $pdo = new PDO($dsn($name), null, null, $native);
    array_map($pdo->exec(...), ["use `$name`;", "SET time_zone = '+01:00'"]);
    return $pdo;
};
foreach ([fn ($name) => $pool($name)->get(), $laravel] as $open) {
    $before = $logins();
    array_map(fn ($name) => same($where($open($name)), $name), [...$names, ...$names]);
    same($logins() - $before, 1);
}

// A switch asks the server once, and keeps the preamble and each database's descriptions.
array_map(fn ($name) => $where($laravel($name)), [$a, $b, $a, $b]);
usleep(50000);
$relay->commands();
$where($pdo = $laravel($a));
same($relay->commands(), ["query USE `$a`", 'prepare SELECT v FROM t', 'execute']);
unset($pdo);

// A statement that outlives its borrowing is not the next borrower's to prepare again.
$find = fn (PDO $pdo) => run($pdo, 'SELECT v FROM t WHERE v > ?', [''])->fetchColumn();
$pool($a)->with($find);
$kept = $pool($a)->with(fn ($pdo) => $pdo->prepare('SELECT v FROM t WHERE v > ?'));
$pool($b)->with(fn ($pdo) => [$where($pdo), $pdo->exec("USE $b")]);
unset($kept);
same($pool($a)->with($find), $a);

// As a login would.
$admin->exec("GRANT ALL ON {$a}gone.* TO $account->name");
$admin->exec("REVOKE ALL ON $b.* FROM $account->name");
$before = $logins();
$describe = fn (PDOException $error) => [$error->getCode(), $error->getMessage(), $error->errorInfo];
foreach ([['mysql', 1044], [$b, 1044], ["{$a}gone", 1049], ["$a` -- '", 1044]] as [$name, $code]) {
    foreach ([[], ['init' => 'SET @home = DATABASE()']] as $options) {
        $pool($a, 1, $options)->with($where);
        $atLogin = throws(PDOException::class, "[$code]", $pool($name, 1, $options)->dedicated(...));
        same($describe(throws(PDOException::class, '', $pool($name, 1, $options)->get(...))), $describe($atLogin));
        stats_become($pool($name, 1, $options), ['open' => 0, 'in_use' => 0]);
        same($pool($a, 1, $options)->with($where), $a);
    }
    throws(PDOException::class, "SQLSTATE[HY000] [$code]", fn () => new PDO($dsn($name), null, null, $native));
}
same($logins() - $before, 8 + 1, 'the dedicated ones, and the first with that init');
$admin->exec("GRANT ALL ON $b.* TO $account->name; CREATE TABLE $a.log (n INT); CREATE TABLE $b.log (n INT)");

// An init that is more than settings runs in the new database, and never in the old one.
$options = ['init' => ['SET @home = DATABASE()', 'INSERT INTO log VALUES (1)']];
$home = fn (string $name) => $pool($name, 1, $options)->with(fn ($pdo) => [one($pdo, 'SELECT @home'), id($pdo)]);
[[$first, $id], $second] = [$home($a), $home($b)];
same([$first, $second], [$a, [$b, $id]]);
throws(PDOException::class, '[1146]', $pool($names[2], 1, $options)->get(...));
same($home($b), [$b, $id]);

[$small, $large] = [$pool($a, 1, ['timeout' => 9, 'name' => 'small tenant']), $pool($b, 3, ['timeout' => 9])];
$large->warm(3);
$held = $small->get();
$message = 'small tenant: no connection within 0.05 s (1 of 1';
throws(RustPool\TimeoutException::class, $message, fn () => $small->get(0.05));
stats_become($small, ['max' => 1, 'open' => 1, 'in_use' => 1, 'acquired' => 1, 'created' => 0, 'timeouts' => 1]);
stats_become($large, ['max' => 3, 'open' => 2, 'in_use' => 0, 'acquired' => 0, 'created' => 3, 'timeouts' => 0]);
same(metric('connections{pool="small tenant",state="in_use"}'), 1.0);
throws(ValueError::class, 'not taken from this pool', fn () => $large->put($held));
$small->put($held);
$large->warm(3);
stats_become($large, ['open' => 3, 'created' => 3]);
throws(PDOException::class, '[1044]', $pool('mysql', 1, ['timeout' => 9])->warm(...));
$small->drain();
stats_become($large, ['open' => 0]);

// Under init_connect each has its own, and they take turns at a permit.
$admin->exec("SET GLOBAL init_connect = 'SET @home = DATABASE()'");
$auto = ['timeout' => 20, 'reset' => 'auto'];
foreach ([$auto, $auto + ['host_max' => 1]] as $options) {
    $home = fn (string $name) => $pool($name, 1, $options)->with(fn ($pdo) => one($pdo, 'SELECT @home'));
    $isRead = fn (string $name) => $pool($name, 1, $options)->with($where);
    same(array_map($isRead, [$a, $b, $a]), [$a, $b, $a]);
    same($pool($a, 1, $options)->stats()['created'], isset($options['host_max']) ? 2 : 1);
    same([$home($b), $home($a)], [$b, $a]);
}
$pool($a, 1, $auto + ['host_max' => 1])->drain();
$options = ['host_max' => 2, 'connect_timeout' => 0.5];
$held = $pool($a, 2, $options)->get();
$pool($b, 2, $options)->warm(2);
same($pool($b, 2, $options)->stats()['created'], 1, 'it does not give up its own');
echo 'ok';
?>
--EXPECT--
ok
