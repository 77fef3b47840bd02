--TEST--
The recipe for rotating a password fails no request
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Fpm, Server};

require __DIR__ . '/../support/bootstrap.php';

$recipes = file_get_contents(__DIR__ . '/../../docs/recipes.md');
preg_match_all('/`(ALTER USER .*?)` \| `(ALTER USER .*?)`/', $recipes, $rows);
$code = '$read = fn () => file_get_contents(getenv("SECRET"));
    $options = ["name" => "rotating", "max_lifetime" => 0.01, "password" => $_GET["closure"] ? $read : $read()];
    echo (new RustPool(getenv("DSN"), 1, $options))->get()->query("SELECT 1")->fetchColumn();';
foreach ([1, 0] as $closure) {
    $account = account();
    $own = [' app ' => " $account->name ", "'old'" => "'" . Account::PASSWORD . "'"];
    [$allowBoth, $endOld] = array_map(fn ($sql) => strtr($sql, $own), $rows[Server::isMySql() ? 1 : 2]);
    file_put_contents($secret = temp_dir() . '/secret', Account::PASSWORD);
    $steps = [
        fn () => $account->admin()->exec($allowBoth),
        fn () => file_put_contents("$secret.new", 'new') && rename("$secret.new", $secret),
        fn () => $account->admin()->exec($endOld),
    ];
    $fpm = new Fpm(3, ['DSN' => $account->dsn(), 'SECRET' => $secret]);
    // Each step comes amid requests, and those end before the next step.
    foreach ($steps as $step) {
        $sent = 0;
        $next = function () use (&$sent, $step, $closure) {
            usleep(1000);
            ++$sent === 50 && $step();
            return $sent < 130 ? ['closure' => $closure] : null;
        };
        $fpm->load($fpm->script($code), 3, $next, fn ($body) => same($body, '1'));
    }
    throws(PDOException::class, '1045', $account->pool()->get(...));
}
echo 'ok';
?>
--EXPECT--
ok
