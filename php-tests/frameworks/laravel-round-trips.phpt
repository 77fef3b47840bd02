--TEST--
A warm Laravel request makes one round trip per query and no others, with the provider or with the takeover alone
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Relay};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1), (2)');
$relay = new Relay($account->server->port);
$code = 'require "' . __DIR__ . '/../support/frameworks.php";
    $db = laravel(getenv("DSN"), !ini_get("rustpool.takeover"), ["timezone" => "+02:00"])->getConnection();
    echo $db->table("users")->find(2)->id, $db->table("users")->count(), $db->table("users")->find(1)->id;';
foreach ([0, 1] as $takeover) {
    $fpm = new Fpm(1, ['DSN' => $account->dsn($relay->port)], [], ['rustpool.takeover' => $takeover]);
    same([$fpm->run($code), $fpm->run($code)], ['221', '221']);
    // A request that comes over a second after the last has its connection set up again first.
    eventually(function () use ($fpm, $relay, $code) {
        usleep(50_000);
        $relay->roundTrips();
        same($fpm->run($code), '221');
        usleep(50_000);
        // The fourth is the return trip, which nobody waits for.
        return $relay->roundTrips() === 4;
    });
}
echo 'ok';
?>
--EXPECT--
ok
