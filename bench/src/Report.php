<?php

declare(strict_types=1);

namespace RustPool\Bench;

/** Prints rows of a Markdown table as they are measured, and draws the chart. */
final class Report
{
    /** @var array<string, float> */
    private array $speedups = [];

    public function __construct()
    {
        echo "| Workload | Against | Theirs | Ours | Speed-up (spread) | p99 theirs / ours |\n";
        echo "|---|---|---|---|---|---|\n";
    }

    public function compare(string $workload, string $rival, Series $theirs, Series $ours): void
    {
        $ratios = array_map(static fn (float $a, float $b): float => $a / $b, $theirs->rounds, $ours->rounds);
        $speedup = $this->speedups["$workload, against $rival"] = $theirs->median() / $ours->median();
        printf(
            "| %s | %s | %s | %s | %.2f× (%.2f–%.2f) | %s / %s |\n",
            $workload,
            $rival,
            self::time($theirs->median()),
            self::time($ours->median()),
            $speedup,
            Series::quantile($ratios, 0.25),
            Series::quantile($ratios, 0.75),
            self::time($theirs->p99()),
            self::time($ours->p99()),
        );
    }

    /** @param array<string, Series> $all the rivals by their labels, and "ours" */
    public function compareAll(string $workload, array $all): void
    {
        foreach (array_diff(array_keys($all), ['ours']) as $rival) {
            $this->compare($workload, $rival, $all[$rival], $all['ours']);
        }
    }

    public function note(string $what, string $figure): void
    {
        echo "| $what | | | $figure | | |\n";
    }

    public static function time(float $seconds): string
    {
        return match (true) {
            $seconds >= 1e-3 => sprintf('%.2f ms', $seconds * 1e3),
            $seconds >= 1e-5 => sprintf('%.0f µs', $seconds * 1e6),
            default => sprintf('%.2f µs', $seconds * 1e6),
        };
    }

    public function chart(): string
    {
        [$left, $unit, $y] = [590, 300 / max([1.0, ...array_values($this->speedups)]), 34];
        $shapes = '';
        foreach ($this->speedups as $label => $speedup) {
            $shapes .=
                sprintf('<text x="%d" y="%d" text-anchor="end">%s</text>', $left - 8, $y + 12, htmlspecialchars($label))
                . sprintf('<rect x="%d" y="%d" width="%.1f" height="16" ', $left, $y, $speedup * $unit)
                . sprintf('fill="%s"/>', $speedup >= 1 ? '#2a7ab0' : '#c8553d')
                . sprintf(
                    '<text x="%.1f" y="%d">%.2f×</text>',
                    $left + (max(1.0, $speedup) * $unit) + 6,
                    $y + 12,
                    $speedup,
                )
                . "\n";
            $y += 22;
        }
        return (
            sprintf('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 950 %d" ', $y + 8)
            . 'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
            . sprintf('<text x="%d" y="20" font-weight="bold">Speed-up of RustPool; the line is a tie</text>', $left)
            . "\n$shapes"
            . sprintf('<path d="M%.1f 28V%d" stroke="black"/></svg>', $left + $unit, $y)
            . "\n"
        );
    }
}
