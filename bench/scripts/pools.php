<?php

// Prints the seconds it takes to make so many pools and meet each ten times more. Usage: pools.php COUNT

declare(strict_types=1);

[$dsn, $count] = [(string) getenv('DSN'), (int) $argv[1]];
$start = hrtime(true);
for ($turn = 0; $turn < 11 * $count; $turn++) {
    $pools[$turn % $count] = new RustPool($dsn, 1, ['name' => 'pool ' . $turn % $count]);
}
echo (hrtime(true) - $start) / 1e9;
