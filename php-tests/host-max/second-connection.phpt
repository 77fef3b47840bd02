--TEST--
Callers that pin one connection and need a second all succeed, and a deadlock that does form is broken
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$options = ['host_max' => 3, 'multiplex' => true, 'timeout' => 60];
$start = function (int $count, array $options, int $max = 4): array {
    $account = account();
    $workers = array_map(fn () => new Worker($account, $max, $options), range(1, $count));
    array_map(fn ($worker) => $worker->run('1'), $workers);
    return $workers;
};
$inAll = function (array $workers, string $code): array {
    array_map(fn ($worker) => $worker->start($code), $workers);
    return array_map(fn ($worker) => $worker->result(), $workers);
};
$second = 'one($pool->get(), "SELECT 1 + 1")';
$both = fn (string $pin, int $pause) => "\$pool->with(fn (\$pdo) => [$pin, usleep($pause), $second][2])";

$pins = [
    '$pdo->beginTransaction()',
    '$pdo->exec("START TRANSACTION")',
    'one($pdo, "SELECT GET_LOCK(MD5(RAND()), 0)")',
    'id($pdo)',
    '$pdo->exec("CREATE TEMPORARY TABLE t (n INT)")',
    '[$pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false), $pdo->query("SELECT 1 + 1")]',
    'attempt(fn () => $pdo->exec("SELECT * FROM missing"))',
    '[$pdo->exec("DROP TABLE IF EXISTS missing"), $pdo->beginTransaction()]',
    '[$pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, false), $pdo->prepare("SELECT @a := 1")]',
];
foreach ($pins as $pin) {
    same($inAll($start(6, $options), $both($pin, 50_000)), array_fill(0, 6, 2), "from a cold start: $pin");
}

$workers = $start(6, $options);
same($workers[0]->run($both($pins[0], 0)), 2);
same($inAll($workers, $both($pins[0], 500_000)), array_fill(0, 6, 2), 'late, once one has been seen');

// A dedicated connection is not the spare one.
$workers = $start(5, $options);
$holder = array_pop($workers);
same($holder->run('one($held = $pool->dedicated(), "SELECT 1 + 1")'), 2);
same($inAll($workers, $both($pins[0], 50_000)), array_fill(0, 4, 2), 'beside a dedicated one');

// With one connection each, all of host_max are for transactions.
$workers = $start(3, $options);
same($inAll($workers, '($held = $pool->get())->beginTransaction()'), [true, true, true]);

// So these are too late. The others go on once the one that is told has let go.
$late = "(function () use (\$pool, &\$held) { try { return $second; } finally { \$held = null; } })()";
$answers = $inAll($workers, $late);
sort($answers, SORT_STRING);
same(array_slice($answers, 0, 2), [2, 2]);
contains($answers[2], 'a deadlock of connections: the 3 of host_max are all pinned by callers that wait for one more');
contains($answers[2], 'Raise host_max, or end the transaction');

$workers = $start(3, ['multiplex' => false] + $options);
$inAll($workers, '($held = $pool->get())->inTransaction()');
$answers = $inAll($workers, $late);
sort($answers, SORT_STRING);
same(array_slice($answers, 0, 2), [2, 2]);
contains($answers[2], 'Raise host_max, or turn on multiplex');

// Coroutines of one process, whose $max is the lower limit.
foreach ([[3, 9], [9, 3]] as [$hostMax, $max]) {
    [$worker] = $start(1, ['host_max' => $hostMax] + $options, $max);
    $tasks = "array_fill(0, 8, fn (\$pdo) => [\$pdo->beginTransaction(), $second][1])";
    same($worker->run("\$pool->parallel($tasks)"), array_fill(0, 8, 2), "\$max $max");
}

// The tasks of a pinned coroutine are its second connections.
[$worker] = $start(1, $options, 9);
$inner = '$pool->parallel(array_fill(0, 2, fn ($pdo) => one($pdo, "SELECT 1 + 1")))';
$tasks = "array_fill(0, 4, fn (\$pdo) => [\$pdo->beginTransaction(), one(\$pdo, 'SELECT SLEEP(0.2)'), $inner][2])";
same($worker->run("\$pool->parallel($tasks)"), array_fill(0, 4, [2, 2]));

// No deadlock: coroutines that are busy, and have quoted a parameter.
[$worker] = $start(1, ['host_max' => 2] + $options);
$task = 'fn ($pdo) => [$pdo->beginTransaction(), (int) run($pdo, "SELECT SLEEP(?)", ["0.9"])->fetchColumn()][1]';
same($worker->run("\$pool->parallel(array_fill(0, 3, $task))"), [0, 0, 0]);

// One tenant's first pin, which has to wait, does not hide another tenant's second connection from the holders.
$options = ['host_max' => 2, 'multiplex' => true, 'timeout' => 60];
$account = account();
$spare = new Worker($account, 2, $options);
$names = array_map($account->addDatabase(...), [1, 2]);
[$late, $early] = array_map(fn ($name) => new RustPool($account->dsn(database: $name), 2, $options), $names);
$pinned = $early->get();
$pinned->beginTransaction();
same($spare->run('one($pool->get(), "SELECT 1 + 1")'), 2);
same(one($early->get(), 'SELECT 1 + 1'), 2);
$tasks = [
    fn () => $late->get()->beginTransaction(),
    function ($pdo) use ($early, $pinned, $spare) {
        one($pdo, 'SELECT SLEEP(0.2)');
        $spare->run('one($pool->get(), "SELECT 1 + 1")');
        return [one($early->get(10), 'SELECT 1 + 1'), $pinned->commit()];
    },
];
same(account()->pool(2)->parallel($tasks), [true, [2, true]]);
echo 'ok';
?>
--EXPECT--
ok
