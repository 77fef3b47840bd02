--TEST--
The report names a stateful trigger, a long lock and a ROW_COUNT() in an expression, and no value
--CONFLICTS--
audit
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('fpm');
?>
--FILE--
<?php
use RustPool\Testing\{Account, Audit, Fpm};

require __DIR__ . '/../support/bootstrap.php';

Audit::clear();
$account = account();
$account->admin()->exec('CREATE TABLE orders (id INT, note TEXT)');
$account->admin()->exec("CREATE TRIGGER remember BEFORE INSERT ON orders FOR EACH ROW SET @last = 'secret-trigger'");
$fpm = new Fpm(3, ['DSN' => $account->dsn()], ini: ['rustpool.takeover' => 1, 'rustpool.audit' => 1]);
$script = $fpm->script('$pdo = new PDO(getenv("DSN"));
    $pdo->beginTransaction();
    $pdo->prepare("INSERT INTO orders VALUES (?, ?)")->execute([987654321, "secret-note"]);
    $pdo->commit();
    $pdo->prepare("SELECT GET_LOCK(?, 0) /* secret-comment */")->execute(["secret-lock-$_GET[n]"]);
    usleep(300_000);
    $pdo->exec("DO RELEASE_ALL_LOCKS()");
    $pdo->exec("INSERT INTO orders VALUES (987654321, \'secret-row\')");
    echo $pdo->query("SELECT ROW_COUNT() + 987654321")->fetchColumn();');
$left = 6;
$next = function () use (&$left) {
    return $left-- > 0 ? ['n' => $left] : null;
};
$fpm->load($script, 3, $next, fn ($response) => same($response, '987654322'));

$report = Audit::whole();
contains($report, "$account->name@127.0.0.1:{$account->server->port}\n====");
contains($report, "\n6 connects over ");
contains($report, 'That is a short audit.');
contains($report, 'Do not turn multiplex on yet: a view or a trigger keeps session state.');
contains(Audit::section('Views'), "- trigger $account->name.remember: sets a user variable\n");
same(Audit::findings('What would pin'), [
    ['a lock', 6, "$script:5", 'SELECT GET_LOCK(?, ?)'],
    ['a transaction', 6, "$script:2", 'START TRANSACTION'],
]);
same(preg_match('/a lock: 6 times, ([\d.]+) s in all/', $report, $found) && $found[1] >= 1.8, true, $report);
$failure = ['a statement that asks about an earlier one', 6, "$script:9", 'SELECT ROW_COUNT() + ?'];
same(Audit::findings('What could fail'), [$failure]);
contains(Audit::section('Several'), 'No request has had more than one.');
contains($report, "\nrustpool.multiplex = 0\n");
array_map(fn ($value) => lacks($report, $value), ['secret', '987654321', Account::PASSWORD]);
[$file] = glob(sandbox() . '/rustpool-*/audit-*');
array_map(fn ($value) => lacks(file_get_contents($file), $value), ['secret', '987654321']);
same(filesize($file) < 10 << 20, true);
echo 'ok';
?>
--EXPECT--
ok
