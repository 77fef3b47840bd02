<?php

// A client that makes transfers, tallies their outcomes, and writes each with its token to a file of its own.

declare(strict_types=1);

use RustPool\Clusters\{Clients, Tally};
use RustPool\Soak\Teller;

require __DIR__ . '/../support/bootstrap.php';

Clients::serve(function (Tally $tally, bool $emulates, array $options) {
    $teller = new Teller($emulates, more: $options);
    $file = fopen("$tally->folder/outcomes-" . getmypid(), 'w');
    $count = 0;
    return function () use ($tally, $teller, $file, &$count): void {
        $token = getmypid() . '-' . $count++;
        $outcome = $teller->transfer($token);
        fwrite($file, "$token=$outcome\n");
        $tally->add($outcome);
        // Tellers can be in each other's way. Any other failure needs a fault.
        if ($outcome === 'failed' && !in_array($teller->lastFailure, [1205, 1213]) && !getenv('EXPECTS_ERRORS')) {
            throw new RuntimeException("A transfer has failed with $teller->lastFailure");
        }
        usleep($outcome === 'failed' ? 20000 : 2000);
    };
});
