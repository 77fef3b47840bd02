<?php

/**
 * Starts a server and compares generated programs under the stock drivers and under RustPool, each job in a process.
 * Usage: hunt.php FIRST-SEED COUNT JOBS [KIND...]
 */

declare(strict_types=1);

use RustPool\Testing\Hunt\{Hunt, Kind};
use RustPool\Testing\{Process, Server};

require __DIR__ . '/support/bootstrap.php';

[$seed, $count, $jobs] = array_map(intval(...), array_slice($argv, 1, 3));
$kinds = array_map(Kind::from(...), array_slice($argv, 4)) ?: Kind::cases();
$server = Server::launch()->share();
echo 'Server ', one($server->admin(), 'SELECT VERSION()'), ", from seed $seed\n";

/** The first report of any job, which ends the others. */
$search = function (Kind $kind) use ($seed, $count, $jobs): ?string {
    [$running, $share] = [[], (int) ceil($count / $jobs)];
    for ($first = $seed; $first < $seed + $count; $first += $share) {
        $own = min($share, $seed + $count - $first);
        $hunt = sprintf('new %s(account(), %s)', Hunt::class, var_export($kind, true));
        $code = "echo ($hunt)->search($first, $own) ?? 'ok';";
        $log = temp_dir() . '/log';
        $running[$log] = new Process(Process::php($code), $log);
    }
    for (; $running; usleep(50_000)) {
        foreach (array_filter($running, fn (Process $job) => !$job->isRunning()) as $log => $job) {
            if (($output = file_get_contents($log)) !== 'ok') {
                return $output ?: "A job has died.\n";
            }
            unset($running[$log]);
        }
    }
    return null;
};

$hasFailed = false;
foreach ($kinds as $kind) {
    $start = microtime(true);
    if ($kind === Kind::Control) {
        $found = (new Hunt($server->account(), $kind))->firstDifferingSeed($seed, 1000);
        echo 'control: ', $found === null ? 'NO DIFFERENCE' : "seed $found differs, as one must", "\n";
        $hasFailed = $hasFailed || $found === null;
    } else {
        $report = $search($kind);
        $rate = round($count / (microtime(true) - $start));
        echo "$kind->value: ", $report ?? "no difference in $count programs, at $rate a second\n";
        $hasFailed = $hasFailed || $report !== null;
    }
}
unset($server);
exit((int) $hasFailed);
