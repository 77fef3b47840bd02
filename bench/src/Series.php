<?php

declare(strict_types=1);

namespace RustPool\Bench;

/** One contender's times, in seconds. */
final class Series
{
    /** @var list<float> the median of each round */
    public array $rounds = [];

    /** @var list<float> */
    public array $samples = [];

    /** @var list<float> */
    private array $turns = [];

    /**
     * Gives each contender a turn, `$turns` times in each of `$rounds` rounds, after one to warm up.
     * A turn gives its time, and may add finer samples for the 99th percentile.
     *
     * @param array<string, callable(self): float> $contenders
     * @return array<string, self>
     */
    public static function alternate(array $contenders, int $rounds, int $turns): array
    {
        $series = array_map(static fn (): self => new self(), $contenders);
        foreach (range(0, $rounds) as $round) {
            $times = [];
            $names = array_keys($contenders);
            for ($turn = 0; $turn < $turns; $turn++) {
                // Whoever follows a contender meets what it left the server to do.
                shuffle($names);
                foreach ($names as $name) {
                    $target = $round > 0 ? $series[$name] : new self();
                    $count = count($target->samples);
                    $times[$name][] = $target->turns[] = $time = $contenders[$name]($target);
                    if (count($target->samples) === $count) {
                        $target->samples[] = $time;
                    }
                }
            }
            foreach ($round > 0 ? $times : [] as $name => $all) {
                $series[$name]->rounds[] = self::quantile($all, 0.5);
            }
        }
        return $series;
    }

    public static function time(callable $work): float
    {
        $start = hrtime(true);
        $work();
        return (hrtime(true) - $start) / 1e9;
    }

    /** @param list<float> $values */
    public static function quantile(array $values, float $share): float
    {
        sort($values);
        return $values[(int) round((count($values) - 1) * $share)];
    }

    public function median(): float
    {
        return self::quantile($this->turns, 0.5);
    }

    public function p99(): float
    {
        return self::quantile($this->samples, 0.99);
    }
}
