<?php

// Twelve coroutines on one pool until the file in $argv[2] appears; then it prints what they were told,
// and after a line of input how many connections it can hold.

declare(strict_types=1);

use RustPool\Soak\Teller;
use RustPool\Testing\Runtime;

require __DIR__ . '/../support/bootstrap.php';

[, $prefix, $stopFile] = $argv;
$teller = new Teller(Runtime::name() === 'revolt');
$outcomes = [];
Runtime::run(...array_map(function (int $number) use ($teller, $prefix, $stopFile, &$outcomes) {
    return function () use ($teller, $prefix, $stopFile, $number, &$outcomes) {
        for ($round = 0; !file_exists($stopFile); $round++, Runtime::pause()) {
            $outcomes["$prefix-$number-$round"] = $teller->transfer("$prefix-$number-$round");
        }
    };
}, range(1, 12)));
echo json_encode($outcomes), "\n";
fgets(STDIN);
echo $teller->countSlots(), "\n";
