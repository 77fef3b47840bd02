<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\Account;

/** Whole requests of applications that know nothing of the pool, over the 1 ms link. */
final class Applications
{
    private const CONTENDERS = ['stock' => 'new PDO', 'persistent' => 'persistent PDO', 'takeover' => 'takeover'];

    public function __construct(private Account $account, private Report $report)
    {
    }

    public function all(): void
    {
        $server = $this->account->server;
        $this->measure('Capsule, 5 queries', 'capsule', $this->account, Installer::capsule(...), 25);
        $this->measure('Laravel, 5 queries', 'laravel', $this->account, Installer::laravel(...), 25);
        $this->measure('Tiny Tiny RSS, headlines', 'tt-rss', $server->account(), Installer::tinyTinyRss(...), 15);
        $this->measure('Roundcube, contacts', 'roundcube', $server->account(), Installer::roundcube(...), 25);
    }

    /** @param callable(Site): \Closure $install */
    private function measure(string $workload, string $file, Account $account, callable $install, int $turns): void
    {
        $admin = $account->admin();
        $logins = static fn (): int => (int) run($admin, "SHOW GLOBAL STATUS LIKE 'Connections'")->fetchColumn(1);
        [$before, $sites] = [$logins(), []];
        foreach (array_keys(self::CONTENDERS) as $name) {
            $sites[$name] = new Site($account, $name);
        }
        $requests = array_map($install, $sites);
        $turn = static fn (\Closure $request): \Closure => static function () use ($request): float {
            usleep(2000);
            return Series::time($request);
        };
        $times = Series::alternate(array_map($turn, $requests), 11, $turns);
        same($logins() - $before, $sites['stock']->requests + 2, 'A login for each stock request and each other site');
        foreach (['stock', 'persistent'] as $name) {
            $label = "1 ms link, takeover, $workload";
            $this->report->compare($label, self::CONTENDERS[$name], $times[$name], $times['takeover']);
        }

        $work = null;
        foreach ($sites as $name => $site) {
            $trace = Trace::typical($site, $requests[$name]);
            file_put_contents("dist/commands-$file-$name.log", $trace->text());
            $work ??= $trace->work();
            same($trace->logins, (int) ($name === 'stock'), "Logins of $name");
            // Not equality: a query that the pool adds shows in the summary.
            same(array_values(array_intersect($trace->work(), $work)), $work, "Statements of $name");
            $this->report->note("$workload, " . self::CONTENDERS[$name], $trace->summary($work));
        }
    }
}
