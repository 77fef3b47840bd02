--TEST--
The manual's settings do what they say, under FPM
--CONFLICTS--
audit
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Audit, Fpm, Relay};

require __DIR__ . '/../support/bootstrap.php';

$fpm = function (string $page, string $heading, int $workers): Fpm {
    file_put_contents(($dir = temp_dir()) . '/recipe.ini', snippets('ini', "docs/$page.md", $heading));
    $fpm = new Fpm($workers, ['PHP_INI_SCAN_DIR' => $dir]);
    lacks($fpm->log(), 'rustpool.');
    return $fpm;
};
Audit::clear();
$account = account();

$relay = new Relay($account->server->port);
$relay->playProxySql();
$account->admin()->exec('CREATE TABLE t (a INT)');
$code = '($pdo = new PDO($_GET["dsn"]))->exec("SET NAMES utf8mb4");
    echo $pdo->exec("INSERT INTO t VALUES (1)"), " ", $pdo->query("SELECT CONNECTION_ID()")->fetchColumn();';
$behind = $fpm('recipes', 'Behind ProxySQL', 1);
$request = fn () => $behind->run($code, ['dsn' => $account->dsn($relay->port)]);
same([$request(), $request()], array_fill(0, 2, "1 {$account->connections()[0]}"));
$pool = "$account->name@127.0.0.1:$relay->port/$account->name";
becomes(fn () => metric("reset_causes_total{pool=\"$pool\",cause=\"always\"}"), 2.0);

$account = account();
$databases = array_map($account->addDatabase(...), range(1, 40));
[$tenants, $sent] = [$fpm('tenants', 'Many tenants', 8), 0];
$tenants->load(
    $tenants->script('echo (new PDO($_GET["dsn"]))->query("SELECT DATABASE()")->fetchColumn();'),
    8,
    function () use (&$sent, $account, $databases) {
        return $sent++ < 800 ? ['dsn' => $account->dsn(database: $name = $databases[$sent % 40]), $name] : null;
    },
    fn ($body, $query) => same([$body, count($account->connections($account::NOT_CLOSING)) <= 4], [$query[0], true]),
);
same(metric('acquired_total{pool="tenants"}'), 800.0);
lacks(RustPool::metrics(), $account->name);

$code = '$pdo = new PDO($_GET["dsn"], options: [PDO::ATTR_PERSISTENT => true]);
    echo json_encode($pdo->query("SELECT CONNECTION_ID(), @a := IFNULL(@a, 0) + 1")->fetch(PDO::FETCH_NUM));';
$sides = [1 => $fpm('rollout', '2. Pool and audit', 1), 2 => new Fpm(1)];
foreach ($sides as $count => $side) {
    [$first, $second] = array_map(fn () => json_decode($side->run($code, ['dsn' => $account->dsn()])), [1, 2]);
    same([$second[0], (int) $second[1]], [$first[0], $count]);
}
contains(RustPool::report(), "$account->name@127.0.0.1");

$code = 'echo ini_get("rustpool.host_max"), ini_get("rustpool.per_host");';
same($fpm('rollout', '4. Share', 1)->run($code), '4');
contains($fpm('takeover', 'Options for one server', 1)->run($code), 'db1?host_max=8&multiplex=1 db2');

$code = 'echo ini_get("rustpool.replicas"), ini_get("rustpool.balance");';
same([$fpm('replicas', 'Set-up', 1)->run($code), $fpm('recipes', 'Galera', 1)->run($code)], ['db2, db3:3307', '1']);
echo 'ok';
?>
--EXPECT--
ok
