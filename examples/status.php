<?php

// A status page for all workers of this system user.
// It shows database users, hosts and paths of your code, so keep it off the public site.

declare(strict_types=1);

$escape = static fn (string|int|float|null $cell): string => htmlspecialchars((string) $cell);
$table =
/** @param list<array<string, string|int|float|null>> $rows */
static function (array $rows) use ($escape): string {
    $html = $rows ? '<tr><th>' . implode('<th>', array_keys($rows[0])) . "\n" : "<tr><td>None\n";
    foreach ($rows as $row) {
        $html .= '<tr><td>' . implode('<td>', array_map($escape, $row)) . "\n";
    }
    return "<table>\n$html</table>\n";
};

$connections = [];
foreach (RustPool::connections() as $row) {
    $connections[] = array_replace($row, ['seconds' => round($row['seconds'], 3)]);
}
// Those in use first, and the longest held at the top.
$rank = static fn (array $row): array => [$row['state'] === 'in_use', $row['seconds']];
usort($connections, static fn (array $a, array $b): int => $rank($b) <=> $rank($a));

// All series that are not zero, without the histograms' buckets.
$series = '/^rustpool_(\w+)(?<!_bucket)\{pool="((?:[^"\\\\]|\\\\.)*)",?(.*)\} (?!0$)(\S+)$/';
$metrics = [];
foreach (explode("\n", RustPool::metrics()) as $line) {
    $found = [];
    if (preg_match($series, $line, $found)) {
        $metrics[] = ['pool' => stripcslashes($found[2]), 'metric' => "$found[1] $found[3]", 'value' => $found[4]];
    }
}
usort($metrics, static fn (array $a, array $b): int => strcmp($a['pool'], $b['pool']));

header('Content-Type: text/html; charset=utf-8');
header('Cache-Control: no-store');
echo '<!doctype html><html lang="en"><meta http-equiv="refresh" content="30"><title>RustPool</title>', "\n";
echo '<style>body { font: 14px sans-serif } th, td { padding: 2px 24px 2px 0; text-align: left } ';
echo 'pre { white-space: pre-wrap; overflow-wrap: anywhere }</style>', "\n";
echo '<h2>Connections</h2>', $table($connections);
echo '<h2>Audit</h2><pre>', $escape(RustPool::report()), "</pre>\n";
echo '<h2>Metrics</h2>', $table($metrics);
