<?php

// Eight slow queries on four connections, under Revolt. Run it where Composer installed revolt/event-loop.
// DSN='mysql:host=127.0.0.1;user=app;password=secret' php examples/revolt.php

declare(strict_types=1);

if (!class_exists(Revolt\EventLoop::class)) {
    require 'vendor/autoload.php';
}

RustPool::setScheduler(new RustPool\RevoltScheduler());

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
    Revolt\EventLoop::queue($query, $task);
}
Revolt\EventLoop::run();
