<?php

// Keeps a core busy for a share of every 5 ms, for two minutes at most. Usage: neighbour.php SHARE

declare(strict_types=1);

[$share, $end] = [(float) $argv[1], time() + 120];
while (time() < $end) {
    for ($until = hrtime(true) + $share * 5e6; hrtime(true) < $until;) {
    }
    $share < 1 && usleep((int) ((1 - $share) * 5000));
}
