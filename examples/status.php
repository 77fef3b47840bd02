<?php

// A status page for all workers of this system user.
// It shows database users, hosts and paths of your code, so keep it off the public site.

declare(strict_types=1);

/** @param array<array-key, array<array-key, scalar|null>> $rows */
$table = static function (string $heading, array $rows): string {
    $escape = static fn (string|int|float|bool|null $cell): string => htmlspecialchars((string) $cell);
    $html = "<h2>$heading</h2>\n<table>\n";
    foreach (array_values($rows) as $number => $row) {
        $html .= $number > 0 ? '' : '<tr><th>' . implode('<th>', array_map($escape, array_keys($row))) . "\n";
        $html .= '<tr><td>' . implode('<td>', array_map($escape, $row)) . "\n";
    }
    return $html . ($rows ? '' : "<tr><td>None\n") . "</table>\n";
};

$connections = [];
foreach (RustPool::connections() as $row) {
    $connections[] = array_replace($row, ['seconds' => round($row['seconds'], 3)]);
}
// Those in use first, and the longest held at the top.
$rank = static fn (array $row): array => [$row['state'] === 'in_use', $row['seconds']];
usort($connections, static fn (array $a, array $b): int => $rank($b) <=> $rank($a));

// All series that are not zero, without the histograms' buckets.
$metrics = [];
foreach (explode("\n", RustPool::metrics()) as $line) {
    $found = [];
    if (preg_match('/^rustpool_(\w+)(?<!_bucket)\{pool="((?:[^"\\\\]|\\\\.)*)",?(.*)\} (?!0$)(\S+)$/', $line, $found)) {
        $metrics[] = ['pool' => stripcslashes($found[2]), 'metric' => "$found[1] $found[3]", 'value' => $found[4]];
    }
}
usort($metrics, static fn (array $a, array $b): int => strcmp($a['pool'], $b['pool']));

header('Content-Type: text/html; charset=utf-8');
header('Cache-Control: no-store');
echo '<!doctype html><html lang="en"><meta http-equiv="refresh" content="5"><title>RustPool</title>', "\n";
echo '<style>body { font: 14px sans-serif } th, td { padding: 2px 24px 2px 0; text-align: left }</style>', "\n";
echo $table('Connections', $connections), $table('Metrics', $metrics);
