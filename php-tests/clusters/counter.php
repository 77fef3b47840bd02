<?php

/**
 * A client that raises a counter, reads it, or both. A read is stale if it lacks a commit that any client had been
 * told of before the read was called. It tallies "writes", "reads", "stale", and "reads on PORT".
 */

declare(strict_types=1);

use RustPool\Clusters\{Clients, Tally};

require __DIR__ . '/../support/bootstrap.php';

Clients::serve(function (Tally $tally, string $dsn, array $options, float $writeShare, ?string $linkCode = null) {
    $pool = $linkCode === null ? new RustPool($dsn, 2, $options) : null;
    $connect = fn () => $pool?->get() ?? eval("return $linkCode;");
    // Each has a row of its own, so that writes to two nodes of a cluster do not conflict.
    $id = getmypid();
    $connect()->query("INSERT INTO counter VALUES ($id, 0)");
    $sql = 'SELECT port, (SELECT SUM(n) FROM counter) FROM here';

    return function () use ($tally, $connect, $writeShare, $id, $sql): void {
        $link = $connect();
        foreach (range(1, 10) as $step) {
            if (mt_rand() < $writeShare * mt_getrandmax()) {
                $link->query("UPDATE counter SET n = n + 1 WHERE id = $id");
                $tally->add('writes');
                usleep(2000);
                continue;
            }
            $known = $tally->count('writes');
            [$port, $sum] = match (true) {
                $link instanceof PDO => run($link, $sql)->fetch(PDO::FETCH_NUM),
                $step % 2 === 0 => $link->query($sql)->fetch_row(),
                default => $link->execute_query($sql)->fetch_row(),
            };
            $tally->add('reads');
            $tally->add("reads on $port");
            if ($sum < $known) {
                $tally->add('stale');
            }
            if ($tally->count("slow down on $port") > 0) {
                usleep(3000);
            }
        }
    };
});
