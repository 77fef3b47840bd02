--TEST--
Under the takeover, 30 workers with two PDOs each share 4 connections
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Fpm, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (id SERIAL, token INT)');
$ini = ['rustpool.takeover' => 1, 'rustpool.multiplex' => 'on', 'rustpool.host_max' => 4, 'rustpool.timeout' => 60];
$fpm = new Fpm(30, ['DSN' => $account->dsn()], ini: $ini);
$script = $fpm->script('$token = (int) $_GET["token"];
    $writer = new PDO(getenv("DSN"), null, null, [PDO::ATTR_PERSISTENT => true]);
    $reader = new PDO(getenv("DSN"));
    $reader->exec("SET div_precision_increment = " . $token % 2);
    $writer->prepare("INSERT INTO t (token) VALUES (?)")->execute([$token]);
    usleep(2000);
    $again = new PDO(getenv("DSN"), null, null, [PDO::ATTR_PERSISTENT => true]);
    echo $again->query("SELECT token FROM t WHERE id = LAST_INSERT_ID()")->fetchColumn(), " ",
        $reader->query("SELECT CONCAT(@@div_precision_increment, LAST_INSERT_ID())")->fetchColumn(), " ",
        $reader->query("SELECT CONNECTION_ID()")->fetchColumn();');
[$left, $ids] = [1500, []];
$fpm->load($script, 30, function () use (&$left) {
    return $left-- > 0 ? ['token' => $left] : null;
}, function (?string $response, array $query) use (&$ids) {
    same([strtok($response, ' '), strtok(' ')], ["$query[token]", $query['token'] % 2 . '0'], $response);
    $ids[strtok(' ')] = true;
});
same(count($ids) <= 8, true, count($ids) . ' connections in all');

$options = ['host_max' => 1, 'multiplex' => true, 'timeout' => 0.3];
$holder = new Worker($account = account(), 1, ['timeout' => 60] + $options);
$pool = $account->pool(1, $options);
$pool->warm(1);
$pdo = $pool->get();
$holder->run('($held = $pool->get())->beginTransaction()');
throws(RustPool\TimeoutException::class, 'host_max taken; pinned by a transaction at ', fn () => id($pdo));
$holder->run('$held->commit()');
eventually(fn () => is_int(attempt(fn () => id($pdo))));
echo 'ok';
?>
--EXPECT--
ok
