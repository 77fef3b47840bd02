<?php

declare(strict_types=1);

namespace RustPool\Bench;

/** How long warm requests hold a connection and what pins it, by the pool's own metrics. */
final class Holding
{
    private const WARM_UP = 5;
    private const REQUESTS = 30;

    /** The time that they held one, divided by the time that they took. */
    private float $share;

    /** @var array<string, float> in a request, for each cause that occurred */
    private array $pins = [];

    public function __construct(Site $site, callable $request)
    {
        self::repeat($request, self::WARM_UP);
        $before = $site->metrics();
        $seconds = self::repeat($request, self::REQUESTS);
        $after = $site->metrics();

        $this->share = (self::held($after) - self::held($before)) / $seconds;
        $earlier = self::pinsByCause($before);
        foreach (self::pinsByCause($after) as $cause => $total) {
            $count = $total - ($earlier[$cause] ?? 0);
            if ($count > 0) {
                $this->pins[$cause] = $count / self::REQUESTS;
            }
        }
    }

    public function summary(): string
    {
        $pins = [];
        foreach ($this->pins as $cause => $count) {
            $pins[] = "$cause ×" . round($count, 2);
        }
        return sprintf('%.0f%% of the time; pins in a request: %s', $this->share * 100, implode(', ', $pins) ?: 'none');
    }

    /** Gives the requests' time, without the pauses between them. */
    private static function repeat(callable $request, int $count): float
    {
        $seconds = 0.0;
        for ($done = 0; $done < $count; $done++) {
            usleep(2000);
            $seconds += Series::time($request);
        }
        return $seconds;
    }

    private static function held(string $metrics): float
    {
        if (!preg_match_all('/^rustpool_hold_seconds_sum\{.*\} (\S+)$/m', $metrics, $found)) {
            throw new \RuntimeException("No hold time in the metrics: $metrics");
        }
        return array_sum(array_map(floatval(...), $found[1]));
    }

    /** @return array<string, int> over all pools */
    private static function pinsByCause(string $metrics): array
    {
        // A renamed counter must not pass for one that has counted nothing.
        contains($metrics, '# TYPE rustpool_pins_total ');
        preg_match_all('/^rustpool_pins_total\{.*cause="(\w+)".*\} (\d+)$/m', $metrics, $series, PREG_SET_ORDER);
        $totals = [];
        foreach ($series as [, $cause, $count]) {
            $totals[$cause] = ($totals[$cause] ?? 0) + (int) $count;
        }
        return $totals;
    }
}
