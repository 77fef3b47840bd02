<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Bench\Apps\{Kanboard, SymfonySessions, UnderLoad, WordPress};
use RustPool\Testing\{Relay, Server};

/**
 * Whether the `host_max` of `RustPool::report()` is enough, and is at most twice what is needed. For the second, the
 * largest cap below half of it has to be too small.
 */
final class AuditSizes
{
    private const ROUNDS = 15;
    private const TURNS = 3;

    public function __construct(private Server $server, private Report $report)
    {
    }

    public function loopback(): void
    {
        $this->check('WordPress', new WordPress(), 16, 64);
        $this->check('Kanboard', new Kanboard(), 16, 160);
        $this->check('Symfony sessions', new SymfonySessions(), 32, 480);
    }

    public function link(): void
    {
        $relay = new Relay($this->server->port, 0.001);
        $this->check('1 ms link, WordPress', new WordPress(), 16, 64, $relay);
        $this->check('1 ms link, Kanboard', new Kanboard(), 16, 160, $relay);
        $this->check('1 ms link, Symfony sessions', new SymfonySessions(), 32, 480, $relay);
    }

    private function check(string $label, UnderLoad $app, int $workers, int $requests, ?Relay $relay = null): void
    {
        $account = $this->server->account();
        $sites = ['no cap' => new Site($account, 'takeover', $relay, $workers)];
        $loads = ['no cap' => $app->load($sites['no cap'])];

        $audited = new Site($account, 'takeover', $relay, $workers, ['rustpool.audit' => 1]);
        $app->load($audited)->run(6 * $requests, new Series());
        $text = $audited->report();
        $audited->fpm->master->stop();
        preg_match_all('/^rustpool\..*/m', $text, $lines);
        $advised = parse_ini_string(implode("\n", $lines[0]));
        same($advised['rustpool.multiplex'] ?? null, '1', $text);

        $cap = (int) $advised['rustpool.host_max'];
        $caps = array_filter(["on the report's $cap" => $cap, 'on ' . intdiv($cap - 1, 2) => intdiv($cap - 1, 2)]);
        foreach ($caps as $name => $count) {
            $ini = ['rustpool.host_max' => $count] + $advised;
            $sites[$name] = new Site($account, 'takeover', $relay, $workers, $ini);
            $loads[$name] = $app->load($sites[$name]);
        }
        $turn = static fn (Load $load): callable => static fn (Series $series): float => $load->run($requests, $series);
        $all = Series::alternate(array_map($turn, $loads), self::ROUNDS, self::TURNS);
        foreach (array_keys($caps) as $name) {
            $this->report->compare("$label, $workers workers, $name", 'no cap', $all['no cap'], $all[$name]);
        }
    }
}
