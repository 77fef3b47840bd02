<?php

// One request of the sharing workloads: a query, `pause` microseconds elsewhere, and then `after` queries.
// Each query is followed by `cpu` microseconds of work. With `semaphore`, only so many requests query at once.

declare(strict_types=1);

/** @var array<int|string, mixed> $options */
$options = (array) json_decode((string) $_GET['options'], true);
$cpuTime = static function (): int {
    $usage = (array) getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1_000_000
        + $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
};
$find = static function (PDO $pdo) use ($cpuTime): void {
    $statement = $pdo->prepare('SELECT * FROM users WHERE id = ?');
    $statement->execute([$id = mt_rand(1, 1000)]);
    $statement->fetch(PDO::FETCH_ASSOC)['name'] === "user $id" || exit('wrong row');
    if (isset($_GET['cpu'])) {
        // By CPU time, as the clock would count a wait for a core as work.
        for ($end = $cpuTime() + (int) $_GET['cpu']; $cpuTime() < $end;) {
            md5(str_repeat('x', 10000));
        }
    }
};
$connect = isset($_GET['persistent'])
    ? static fn (): PDO => new PDO((string) getenv('DSN'), null, null, $options + [PDO::ATTR_PERSISTENT => true])
    : (new RustPool((string) getenv('DSN'), (int) ($_GET['max'] ?? 10), $options))->get(...);
$first = $connect();
$second = isset($_GET['pdos']) ? $connect() : $first;
$semaphore = isset($_GET['semaphore']) ? sem_get((int) $_GET['key'], (int) $_GET['semaphore']) : null;
$semaphore && sem_acquire($semaphore);
$find($first);
$semaphore && sem_release($semaphore);
if ($_GET['pause'] > 0) {
    usleep((int) $_GET['pause']);
}
$semaphore && sem_acquire($semaphore);
for ($query = 0; $query < (int) $_GET['after']; $query++) {
    $find($query % 2 ? $first : $second);
}
$semaphore && sem_release($semaphore);
echo 'ok';
