<?php

declare(strict_types=1);

namespace RustPool\Bench;

use PDO;
use RustPool\Testing\{Account, Fpm};

/** Many workers, or many PDOs, on a few connections. Each workload starts with new workers. */
final class Sharing
{
    public function __construct(private Account $account, private Report $report)
    {
    }

    public function all(): void
    {
        $this->count('16 workers on host_max 3, 1 query', 16, Load::BRIEF, ['host_max' => 3], 20000);
        $options = ['host_max' => 4, 'multiplex' => true];
        $this->count('30 workers on host_max 4, multiplex, two PDOs', 30, ['pdos' => 2] + Load::SLOW, $options, 3000);
        $this->manyPdos();
        $this->moreWaiters();
    }

    /**
     * @param array<string, int> $work
     * @param array<string, mixed> $options
     */
    private function count(string $label, int $workers, array $work, array $options, int $requests): void
    {
        $load = Load::of($this->account, $workers, $work, $options);
        $rate = 1 / $load->run($requests, new Series());
        $figure = sprintf('%d requests at %d/s, none failed, %d logins', $requests, $rate, $load->logins);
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
            $options = ['host_max' => 1, 'multiplex' => true, 'timeout' => 60, 'name' => 'shared'];
            $capped = Load::of($this->account, $workers, Load::SLOW, $options);
            // As multiplex does, the side with no cap resets only where it has to.
            $free = Load::of($this->account, $workers, Load::SLOW, ['reset' => 'auto']);
            $handOvers = [];
            $turn = static function (Load $load) use ($capped, $workers, &$handOvers): float {
                [$cpu, $count, $requests] = [self::cpu($load->fpm), self::handOvers($load->fpm), 12 * $workers];
                $load->run($requests, new Series());
                $load === $capped && $handOvers[] = (self::handOvers($load->fpm) - $count) / $requests;
                return (self::cpu($load->fpm) - $cpu) / $requests;
            };
            $contenders = [static fn (): float => $turn($capped), static fn (): float => $turn($free)];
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

    /** The seconds for which all threads of all workers have run. */
    private static function cpu(Fpm $fpm): float
    {
        $files = array_map(static fn (int $pid): array => (array) glob("/proc/$pid/task/*/schedstat"), $fpm->workers());
        $nanoseconds = static fn (string $file): int => (int) file_get_contents($file);
        return array_sum(array_map($nanoseconds, array_merge(...$files))) / 1e9;
    }
}
