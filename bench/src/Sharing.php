<?php

declare(strict_types=1);

namespace RustPool\Bench;

use PDO;
use RustPool\Testing\{Account, Fpm};

/** Many workers, or many PDOs, on a few connections. Each workload starts with new workers. */
final class Sharing
{
    /** A query, 50 ms elsewhere, and two queries. */
    private const SLOW = ['pause' => 50000, 'after' => 2, 'pdos' => 1];

    public function __construct(private Account $account, private Report $report)
    {
    }

    public function all(): void
    {
        $this->hundredWorkers();
        $brief = ['pause' => 0, 'after' => 0, 'pdos' => 1];
        $this->count('16 workers on host_max 3, 1 query', 16, $brief, ['host_max' => 3], 20000);
        $options = ['host_max' => 4, 'multiplex' => true];
        $this->count('30 workers on host_max 4, multiplex, two PDOs', 30, ['pdos' => 2] + self::SLOW, $options, 3000);
        $this->manyPdos();
        $this->moreWaiters();
    }

    private function hundredWorkers(): void
    {
        $fpm = $this->fpm(100);
        [$options, $logins] = [['theirs' => ['reset' => 'auto'], 'ours' => ['host_max' => 4, 'multiplex' => true]], []];
        $turn = function (string $name, Series $series) use ($fpm, $options, &$logins): float {
            $before = $this->logins();
            $seconds = self::load($fpm, 100, self::SLOW, $options[$name], 4000, $series);
            $logins[$name] = ($logins[$name] ?? 0) + $this->logins() - $before;
            return $seconds;
        };
        $all = Series::alternate(
            [
                'theirs' => static fn (Series $series): float => $turn('theirs', $series),
                'ours' => static fn (Series $series): float => $turn('ours', $series),
            ],
            7,
            1,
        );
        $label = '100 workers on host_max 4, multiplex, 50 ms elsewhere';
        $this->report->compare($label, 'no cap, 100 connections', $all['theirs'], $all['ours']);
        $figure = vsprintf('%d requests/s, %d logins in all; no cap %d and %d', [
            1 / $all['ours']->median(), $logins['ours'], 1 / $all['theirs']->median(), $logins['theirs'],
        ]);
        $this->report->note('The same', $figure);
    }

    /**
     * @param array<string, int> $work
     * @param array<string, mixed> $options
     */
    private function count(string $label, int $workers, array $work, array $options, int $requests): void
    {
        [$fpm, $before] = [$this->fpm($workers), $this->logins()];
        $rate = 1 / self::load($fpm, $workers, $work, $options, $requests, new Series());
        $figure = sprintf('%d requests at %d/s, none failed, %d logins', $requests, $rate, $this->logins() - $before);
        $this->report->note($label, $figure);
    }

    private function manyPdos(): void
    {
        $pool = $this->account->pool(4, ['multiplex' => true]);
        $all = array_map(static fn (): PDO => $pool->get(), range(1, 500));
        $round = static function () use ($all): void {
            foreach ($all as $n => $pdo) {
                same(run($pdo, 'SELECT name FROM users WHERE id = ?', [$n + 1])->fetchColumn(), 'user ' . ($n + 1));
            }
        };
        $time = Series::alternate(['it' => static fn (): float => Series::time($round) / 500], 11, 1)['it']->median();
        $figure = sprintf('%s a query, all right, logins: %d', Report::time($time), $pool->stats()['created']);
        $this->report->note('500 PDOs in turn on $max 4, multiplex', $figure);
    }

    /** The first row has 25 workers for each connection. */
    private function moreWaiters(): void
    {
        foreach ([25, 250] as $workers) {
            [$fpm, $handOvers] = [$this->fpm($workers), []];
            $options = ['host_max' => 1, 'multiplex' => true, 'timeout' => 60, 'name' => 'shared'];
            $turn = static function (array $options) use ($fpm, $workers, &$handOvers): float {
                [$cpu, $count, $requests] = [self::cpu($fpm), self::handOvers($fpm), 12 * $workers];
                self::load($fpm, $workers, self::SLOW, $options, $requests, new Series());
                isset($options['host_max']) && $handOvers[] = (self::handOvers($fpm) - $count) / $requests;
                return (self::cpu($fpm) - $cpu) / $requests;
            };
            // As multiplex does, the side with no cap resets only where it has to.
            $free = ['reset' => 'auto'];
            $contenders = [static fn (): float => $turn($options), static fn (): float => $turn($free)];
            $all = Series::alternate(array_combine(['capped', 'free'], $contenders), 7, 1);
            [$added, $each] = [$all['capped']->median() - $all['free']->median(), Series::quantile($handOvers, 0.5)];
            $figure = sprintf('%s, at %.1f in a request', Report::time($added / $each), $each);
            $this->report->note("Workers' CPU for a hand-over, $workers workers on 1 connection", $figure);
        }
    }

    private static function handOvers(Fpm $fpm): float
    {
        return (float) metric('hand_overs_total{pool="shared"}', $fpm->run('echo RustPool::metrics();'));
    }

    private function fpm(int $workers): Fpm
    {
        return new Fpm($workers, ['DSN' => $this->account->dsn()], ini: ['rustpool.shared_dir' => temp_dir()]);
    }

    private function logins(): int
    {
        return (int) run($this->account->admin(), "SHOW GLOBAL STATUS LIKE 'Connections'")->fetchColumn(1);
    }

    /** The seconds for which all threads of all workers have run. */
    private static function cpu(Fpm $fpm): float
    {
        $files = array_map(static fn (int $pid): array => (array) glob("/proc/$pid/task/*/schedstat"), $fpm->workers());
        $nanoseconds = static fn (string $file): int => (int) file_get_contents($file);
        return array_sum(array_map($nanoseconds, array_merge(...$files))) / 1e9;
    }

    /**
     * Seconds per request, with one in flight for each worker. Any failure ends the benchmark.
     *
     * @param array<string, int> $work
     * @param array<string, mixed> $options
     */
    private static function load(
        Fpm $fpm,
        int $workers,
        array $work,
        array $options,
        int $requests,
        Series $series,
    ): float {
        [$left, $query] = [$requests, $work + ['options' => json_encode($options)]];
        $next = static function () use (&$left, $query): ?array {
            return $left-- > 0 ? $query : null;
        };
        $done = static function (?string $response, array $query, float $seconds) use ($series): void {
            same($response, 'ok');
            $series->samples[] = $seconds;
        };
        $script = dirname(__DIR__) . '/scripts/sharing.php';
        return Series::time(static fn () => $fpm->load($script, $workers, $next, $done)) / $requests;
    }
}
