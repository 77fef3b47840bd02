<?php

// One request of the sharing workloads: a query, `pause` microseconds elsewhere, and then `after` queries.

declare(strict_types=1);

/** @var array<string, mixed> $options */
$options = (array) json_decode((string) $_GET['options'], true);
$pool = new RustPool((string) getenv('DSN'), 10, $options);
$find = static function (PDO $pdo): void {
    $statement = $pdo->prepare('SELECT * FROM users WHERE id = ?');
    $statement->execute([$id = mt_rand(1, 1000)]);
    $statement->fetch(PDO::FETCH_ASSOC)['name'] === "user $id" || exit('wrong row');
};
$first = $pool->get();
$second = $_GET['pdos'] === '2' ? $pool->get() : $first;
$find($first);
usleep((int) $_GET['pause']);
for ($query = 0; $query < (int) $_GET['after']; $query++) {
    $find($query % 2 ? $first : $second);
}
echo 'ok';
