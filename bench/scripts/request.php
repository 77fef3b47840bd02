<?php

// One request of the FPM workloads: `as` is the contender and its kind of prepares.

declare(strict_types=1);

[$who, $mode] = explode(' ', (string) $_GET['as']);
$ids = array_map(static fn (): int => mt_rand(1, 1000), range(1, (int) $_GET['queries']));
$dsn = (string) getenv('DSN');
$options = [PDO::ATTR_EMULATE_PREPARES => $mode === 'emulated'];
$sql = 'SELECT * FROM users WHERE id = ?';
$execute = static function (PDOStatement $statement, int $id): void {
    $statement->execute([$id]);
    $statement->fetch(PDO::FETCH_ASSOC)['name'] === "user $id" || exit('wrong row');
};

if ($who === 'parallel' || $who === 'sleeps') {
    $task = static fn (int $id): callable => $who === 'sleeps'
        ? static fn (PDO $pdo) => $pdo->exec('DO SLEEP(0.1)')
        : static fn (PDO $pdo) => $execute($pdo->prepare($sql), $id);
    (new RustPool($dsn, 10, $options))->parallel(array_map($task, $ids));
} elseif ($who === 'pipeline') {
    $queries = array_map(static fn (int $id): array => [$sql, [$id]], $ids);
    foreach ((new RustPool($dsn, 10, $options))->get()->pipeline($queries) as $index => $statement) {
        $statement->fetch(PDO::FETCH_ASSOC)['name'] === "user $ids[$index]" || exit('wrong row');
    }
} elseif (str_starts_with($who, 'laravel')) {
    require __DIR__ . '/../../php-tests/support/frameworks.php';
    $config = $who === 'laravel-new' ? [] : ['options' => [PDO::ATTR_PERSISTENT => true]];
    $db = laravel($dsn, $who === 'laravel-pool', $config)->getConnection();
    foreach ($ids as $id) {
        $db->table('users')->find($id)->name === "user $id" || exit('wrong row');
    }
} elseif ($who === 'floor') {
    $statement = (new PDO($dsn, null, null, $options + [PDO::ATTR_PERSISTENT => 'floor']))->prepare($sql);
    $execute($statement, 1);
    $start = hrtime(true);
    foreach ($ids as $id) {
        $execute($statement, $id);
    }
    exit('ok ' . (hrtime(true) - $start) / 1e9);
} elseif ($who !== 'empty') {
    $pdo = match (strtok($who, '-')) {
        'new' => new PDO($dsn, null, null, $options),
        'persistent' => new PDO($dsn, null, null, $options + [PDO::ATTR_PERSISTENT => $mode]),
        'pool' => (new RustPool($dsn, 10, $options))->get(),
        'auto' => (new RustPool($dsn, 10, $options + ['reset' => 'auto']))->get(),
        'bare' => (new RustPool($dsn, 10, $options + ['reset' => 'auto', 'ping_on_return' => false]))->get(),
        'audited' => (new RustPool($dsn, 10, $options + ['audit' => true]))->get(),
        'capped' => (new RustPool($dsn, 10, $options + ['host_max' => 8]))->get(),
    };
    $hasTransaction = str_ends_with($who, '-transaction');
    $hasTransaction && $pdo->beginTransaction();
    foreach ($ids as $id) {
        $execute($pdo->prepare($sql), $id);
    }
    $hasTransaction && $pdo->commit();
}
echo 'ok';
