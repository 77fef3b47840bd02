<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, Fpm, Process, Relay};

/** The workloads that are whole FPM requests, timed at the FastCGI client. */
final class Requests
{
    public function __construct(private Account $account, private Report $report)
    {
    }

    /** The figures by which the default options are judged. */
    public function targets(): void
    {
        $this->loopback('1 query, emulated', 1, 'new emulated', 'pool emulated');
        $this->loopback('1 query, emulated', 1, 'persistent emulated', 'pool emulated');
        $this->loopback('10 native queries', 10, 'persistent native', 'pool native');
        $this->loopback("10 native queries, 'auto'", 10, 'persistent native', 'auto native');
        $this->link('1 query, emulated', 1, 'persistent emulated', 'pool emulated');
        $this->seldom();
        $this->link('10 native queries', 10, 'persistent native', 'pool native');
        $fpm = new Fpm(8, ['DSN' => $this->account->dsn()]);
        $both = self::throughput($fpm, 8, 5, ['persistent emulated', 'pool emulated'], 800, 7);
        $this->duel('8 workers saturated, 5 emulated queries', 'persistent emulated', $both);
    }

    public function auditCost(): void
    {
        $fpm = new Fpm(8, ['DSN' => $this->account->dsn()]);
        $both = self::throughput($fpm, 8, 5, ['pool emulated', 'audited emulated'], 800, 15);
        $this->report->compare('8 workers saturated, 5 queries, with audit', 'no audit', ...array_values($both));
        $both = self::throughput($fpm, 8, 5, ['pool-transaction emulated', 'audited-transaction emulated'], 800, 15);
        $this->report->compare('The same in a transaction', 'no audit', ...array_values($both));
    }

    public function pipeline(): void
    {
        $this->loopback('10 queries in a pipeline()', 10, 'persistent emulated', 'pipeline emulated');
        $this->link('10 queries in a pipeline()', 10, 'persistent emulated', 'pipeline emulated');
        $this->link('10 native queries in a pipeline()', 10, 'persistent emulated', 'pipeline native');
    }

    public function parallel(): void
    {
        $this->link('10 queries with parallel()', 10, 'persistent emulated', 'parallel emulated');
        $sleeps = self::time($this->account->dsn(), 10, ['sleeps emulated'], 1);
        $this->single('Ten 100 ms queries with parallel()', $sleeps);
    }

    public function provider(): void
    {
        $this->link('Capsule with our provider, 5 queries', 5, 'laravel-stock native', 'laravel-pool native');
    }

    public function floors(): void
    {
        $dsn = $this->account->dsn();
        $this->single('Floor, 1 query', self::time($dsn, 1, ['floor native'], 200, 500));
        $this->single('Floor, 10 queries', self::time($dsn, 10, ['floor native'], 50, 500));
        $relay = new Relay($this->account->server->port, 0.001);
        $dsn = $this->account->dsn($relay->port);
        $this->single('Floor, 1 ms link, 1 query', self::time($dsn, 1, ['floor native'], 25, 2000));
    }

    /** Each core also runs a process that is busy for this share of every 5 ms. */
    public function neighbours(): void
    {
        foreach (['a fifth of the time' => 0.2, 'all the time' => 1.0] as $label => $share) {
            $command = [PHP_BINARY, __DIR__ . '/../scripts/neighbour.php', "$share"];
            $start = static fn (): Process => new Process($command);
            $neighbours = array_map($start, range(1, (int) shell_exec('nproc')));
            $both = self::time($this->account->dsn(), 1, ['persistent emulated', 'pool emulated'], 200, 500);
            foreach ($neighbours as $neighbour) {
                same($neighbour->isRunning(), true, 'the neighbour has lasted');
                $neighbour->stop();
            }
            $this->duel("1 query, neighbours busy $label", 'persistent emulated', $both);
        }
    }

    /** How often a thread went to sleep, and so was woken, for one request of one query. */
    public function wakeUps(): void
    {
        $server = trim((string) file_get_contents("{$this->account->server->dir}/pid"));
        foreach (['no pause' => [0, 2000], '150 ms apart' => [150_000, 40]] as $label => [$pause, $requests]) {
            foreach (['persistent emulated' => 'persistent PDO', 'pool emulated' => 'RustPool'] as $contender => $who) {
                $fpm = new Fpm(1, ['DSN' => $this->account->dsn()]);
                [$client, [$worker]] = [$fpm->connect(), $fpm->workers()];
                $request = static function () use ($client, $contender, $pause): void {
                    same($client->request(self::script(), ['as' => $contender, 'queries' => 1]), 'ok');
                    $pause && usleep($pause);
                };
                $request();
                $threads = [
                    ["/proc/$worker/task/$worker"],
                    array_diff(glob("/proc/$worker/task/*") ?: [], ["/proc/$worker/task/$worker"]),
                    glob("/proc/$server/task/*") ?: [],
                ];
                $before = array_map(self::sleeps(...), $threads);
                array_map($request, range(1, $requests));
                $each = static function (array $first) use ($requests): float {
                    // An idle thread of the server's may have ended meanwhile.
                    $last = self::sleeps(array_keys($first));
                    return (array_sum($last) - array_sum(array_intersect_key($first, $last))) / $requests;
                };
                $figure = vsprintf('PHP %.2f, housekeeper %.2f, server %.2f', array_map($each, $before));
                $this->report->note("Wake-ups for a request, $label, $who", $figure);
            }
        }
    }

    public function hostMax(): void
    {
        $fpm = new Fpm(64, ['DSN' => $this->account->dsn()]);
        $labels = [
            'new emulated' => 'new PDO',
            'persistent emulated' => 'persistent, 64 connections',
            'capped emulated' => 'host_max 8',
        ];
        $all = self::throughput($fpm, 64, 1, array_keys($labels), 4000);
        foreach (['new emulated', 'persistent emulated'] as $rival) {
            $this->report->compare(
                '64 workers on host_max 8, 1 query',
                $labels[$rival],
                $all[$rival],
                $all['capped emulated'],
            );
        }
        $admin = $this->account->admin();
        $logins = static fn (): int => (int) run($admin, "SHOW GLOBAL STATUS LIKE 'Connections'")->fetchColumn(1);
        foreach ($labels as $contender => $label) {
            $before = $logins();
            self::burst($fpm, 64, 1, $contender, 10000, new Series());
            $rate = sprintf('%.3f at %d requests/s', ($logins() - $before) / 10000, 1 / $all[$contender]->median());
            $this->report->note("Handshakes per request, $label", $rate);
        }
    }

    private function loopback(string $workload, int $queries, string $rival, string $ours): void
    {
        $both = self::time($this->account->dsn(), $queries, [$rival, $ours], intdiv(600, 2 + $queries), 500);
        $this->duel($workload, $rival, $both);
    }

    private function link(string $workload, int $queries, string $rival, string $ours): void
    {
        $relay = new Relay($this->account->server->port, 0.001);
        $both = self::time($this->account->dsn($relay->port), $queries, [$rival, $ours], 25, 2000);
        $this->duel("1 ms link, $workload", $rival, $both);
    }

    /** Each contender has workers of its own, which are asked in turn, so that one pause serves them all. */
    private function seldom(): void
    {
        [$workers, $contenders, $asked] = [8, [], ['persistent emulated' => 0, 'pool emulated' => 0]];
        $relay = new Relay($this->account->server->port, 0.001);
        $fpm = new Fpm(2 * $workers, ['DSN' => $this->account->dsn($relay->port)]);
        foreach (array_keys($asked) as $name) {
            // A kept FastCGI connection stays with its worker.
            $clients = array_map($fpm->connect(...), range(1, $workers));
            $contenders[$name] = static function () use ($clients, $name, $workers, &$asked): float {
                usleep(intdiv(2_000_000, 2 * $workers));
                [$client, $query] = [$clients[$asked[$name]++ % $workers], ['as' => $name, 'queries' => 1]];
                return Series::time(static fn () => same($client->request(self::script(), $query), 'ok'));
            };
        }
        $both = Series::alternate($contenders, 7, $workers);
        $this->duel('1 ms link, 1 query, emulated, 2 s apart', 'persistent emulated', $both);
    }

    /** @param array<string, Series> $both theirs, then ours */
    private function duel(string $workload, string $rival, array $both): void
    {
        $label = ['new emulated' => 'new PDO', 'laravel-stock native' => 'persistent PDO'][$rival] ?? null;
        $this->report->compare($workload, $label ?? str_replace(' ', ', ', $rival), ...array_values($both));
    }

    /** @param array<string, Series> $one */
    private function single(string $what, array $one): void
    {
        $this->report->note($what, Report::time(array_values($one)[0]->median()));
    }

    /**
     * One worker, one request at a time, each after a pause of so many microseconds.
     *
     * @param list<string> $contenders
     * @return array<string, Series>
     */
    private static function time(string $dsn, int $queries, array $contenders, int $turns, int $pause = 0): array
    {
        $fpm = new Fpm(1, ['DSN' => $dsn]);
        [$client, $script] = [$fpm->connect(), self::script()];
        $request = static function (string $contender) use ($client, $script, $queries, $pause): array {
            $pause && usleep($pause);
            $start = hrtime(true);
            $response = (string) $client->request($script, ['as' => $contender, 'queries' => $queries]);
            $seconds = (hrtime(true) - $start) / 1e9;
            same(strtok($response, ' '), 'ok', $response);
            return [$seconds, (float) strtok(' ')];
        };
        // No request can find a statement prepared, so the floor is an empty request plus the executions alone.
        $turn = static fn (string $name): callable => static fn (): float => str_starts_with($name, 'floor')
            ? $request('empty native')[0] + $request($name)[1]
            : $request($name)[0];
        return Series::alternate(array_combine($contenders, array_map($turn, $contenders)), 11, $turns);
    }

    /**
     * Seconds per request with `$clients` in flight; the samples are the requests' own times.
     *
     * @param list<string> $contenders
     * @return array<string, Series>
     */
    private static function throughput(
        Fpm $fpm,
        int $clients,
        int $queries,
        array $contenders,
        int $requests,
        int $turns = 1,
    ): array {
        $turn = static fn (string $name): callable => static fn (Series $series): float => self::burst(
            $fpm,
            $clients,
            $queries,
            $name,
            $requests,
            $series,
        );
        return Series::alternate(array_combine($contenders, array_map($turn, $contenders)), 9, $turns);
    }

    private static function burst(
        Fpm $fpm,
        int $clients,
        int $queries,
        string $name,
        int $requests,
        Series $series,
    ): float {
        $left = $requests;
        $next = static function () use (&$left, $name, $queries): ?array {
            return $left-- > 0 ? ['as' => $name, 'queries' => $queries] : null;
        };
        $done = static function (?string $response, array $query, float $seconds) use ($series): void {
            same($response, 'ok');
            $series->samples[] = $seconds;
        };
        return Series::time(static fn () => $fpm->load(self::script(), $clients, $next, $done)) / $requests;
    }

    /**
     * @param array<string> $threads their folders in /proc
     * @return array<string, int> for those that are alive
     */
    private static function sleeps(array $threads): array
    {
        $counts = [];
        foreach ($threads as $thread) {
            $status = (string) @file_get_contents("$thread/status");
            if (preg_match('/^voluntary_ctxt_switches:\s+(\d+)/m', $status, $found)) {
                $counts[$thread] = (int) $found[1];
            }
        }
        return $counts;
    }

    private static function script(): string
    {
        return dirname(__DIR__) . '/scripts/request.php';
    }
}
