<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Bench\Apps\{App, Capsule, Kanboard, Laravel, MediaWiki, PostfixAdmin, Roundcube, TinyTinyRss, WordPress};
use RustPool\Testing\{Account, Relay};

/** Whole requests of applications that know nothing of the pool, over the 1 ms link. */
final class Applications
{
    private const CONTENDERS = [
        'stock' => 'new %s',
        'persistent' => 'persistent %s',
        'takeover' => 'takeover',
        'multiplex' => 'takeover with multiplex',
    ];

    public function __construct(private Account $account, private Report $report, private string $driver = 'PDO')
    {
    }

    public function all(): void
    {
        $server = $this->account->server;
        $this->measure('Capsule, 5 queries', 'capsule', $this->account, new Capsule(), 25);
        $this->measure('Laravel, 5 queries', 'laravel', $this->account, new Laravel(), 25);
        $this->measure('Tiny Tiny RSS, headlines', 'tt-rss', $server->account(), new TinyTinyRss(), 15);
        $this->measure('Roundcube, contacts', 'roundcube', $server->account(), new Roundcube(), 25);
        $this->measure('PostfixAdmin, mailboxes', 'postfixadmin', $server->account(), new PostfixAdmin(), 5);
        $this->measure('Kanboard, board', 'kanboard', $server->account(), new Kanboard(), 10);
    }

    public function ofMysqli(): void
    {
        $server = $this->account->server;
        $this->measure('WordPress, front page', 'wordpress', $server->account(), new WordPress(), 10);
        $this->measure('MediaWiki, an article', 'mediawiki', $server->account(), new MediaWiki(), 10);
    }

    public function measure(string $workload, string $file, Account $account, App $app, int $turns): void
    {
        $admin = $account->admin();
        [$sites, $requests] = [[], []];
        foreach (array_keys(self::CONTENDERS) as $name) {
            $sites[$name] = new Site($account, $name, new Relay($account->server->port, 0.001));
            $requests[$name] = $app->install($sites[$name]);
        }
        $before = server_status($admin, 'Connections') - $sites['stock']->requests;
        $overLink = new Holding($sites['multiplex'], $requests['multiplex']);
        $this->compareTimes($workload, $requests, $turns);
        self::checkLogins(server_status($admin, 'Connections') - $before, $sites);
        $this->countRoundTrips($workload, $file, $sites, $requests);

        $direct = new Site($account, 'multiplex', null);
        $overLoopback = new Holding($direct, $app->install($direct));
        $this->report->note("$workload, connection held with multiplex, 1 ms link", $overLink->summary());
        $this->report->note("$workload, connection held with multiplex, loopback", $overLoopback->summary());
    }

    private function label(string $contender): string
    {
        return sprintf(self::CONTENDERS[$contender], $this->driver);
    }

    /** @param array<string, \Closure> $requests */
    private function compareTimes(string $workload, array $requests, int $turns): void
    {
        unset($requests['multiplex']);
        $turn = static fn (\Closure $request): \Closure => static function () use ($request): float {
            usleep(2000);
            return Series::time($request);
        };
        $times = Series::alternate(array_map($turn, $requests), 11, $turns);
        foreach (['stock', 'persistent'] as $name) {
            $label = "1 ms link, takeover, $workload";
            $this->report->compare($label, $this->label($name), $times[$name], $times['takeover']);
        }
    }

    /**
     * One for each stock request, and at most one for each other site and each connection that grew too old.
     *
     * @param array<string, Site> $sites
     */
    private static function checkLogins(int $logins, array $sites): void
    {
        $least = $sites['stock']->requests;
        $most = $least + count($sites) - 1;
        foreach ($sites as $site) {
            $most += $site->count('closed_total', 'reason="max_lifetime"');
        }
        if ($logins < $least || $logins > $most) {
            throw new \AssertionError("Expected $least to $most logins, got $logins");
        }
    }

    /**
     * @param array<string, Site> $sites with `stock` first, whose statements are the application's own
     * @param array<string, \Closure> $requests
     */
    private function countRoundTrips(string $workload, string $file, array $sites, array $requests): void
    {
        [$work, $counts] = [null, []];
        foreach ($sites as $name => $site) {
            $trace = Trace::typical($site, $requests[$name]);
            file_put_contents("dist/commands-$file-$name.log", $trace->text());
            $work ??= $trace->work();
            same($trace->logins, (int) ($name === 'stock'), "Logins of $name");
            // Not equality: a query that the pool adds shows in the summary.
            same(array_values(array_intersect($trace->work(), $work)), $work, "Statements of $name");
            $this->report->note("$workload, " . $this->label($name), $trace->summary($work));
            $counts[] = $this->label($name) . ' ' . $trace->roundTrips($work);
        }
        $this->report->note("$workload, round trips", implode(', ', $counts) . '; own statements ' . count($work));
    }
}
