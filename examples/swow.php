<?php

// Eight slow queries on four connections, under Swow. It needs no set-up.
// DSN='mysql:host=127.0.0.1;user=app;password=secret' php examples/swow.php

declare(strict_types=1);

$pool = new RustPool((string) getenv('DSN'), 4);
$query = static function (int $task) use ($pool): void {
    $pdo = $pool->get();
    $pdo->exec('DO SLEEP(0.1)');
    $statement = $pdo->query('SELECT CONNECTION_ID()');
    assert($statement instanceof PDOStatement);
    printf("task %d: connection %d\n", $task, (int) $statement->fetchColumn());
    $pool->put($pdo);
};

foreach (range(1, 8) as $task) {
    Swow\Coroutine::run($query, $task);
}
Swow\Sync\waitAll();
