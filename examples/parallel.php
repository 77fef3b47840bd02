<?php

// Eight slow queries on four connections, on stock PHP.
// DSN='mysql:host=127.0.0.1;user=app;password=secret' php examples/parallel.php

declare(strict_types=1);

$pool = new RustPool((string) getenv('DSN'), 4);
$query = static function (PDO $pdo): int {
    $pdo->exec('DO SLEEP(0.1)');
    $statement = $pdo->query('SELECT CONNECTION_ID()');
    assert($statement instanceof PDOStatement);
    return (int) $statement->fetchColumn();
};

foreach ($pool->parallel(array_fill(1, 8, $query)) as $task => $connection) {
    printf("task %d: connection %d\n", $task, $connection);
}
