<?php

/**
 * Starts a server and compares generated programs under pdo_mysql and under RustPool.
 * Usage: hunt.php FIRST-SEED COUNT
 */

declare(strict_types=1);

use RustPool\Testing\Hunt\Hunt;
use RustPool\Testing\Server;

require __DIR__ . '/support/bootstrap.php';

[$seed, $count] = [(int) $argv[1], (int) $argv[2]];
$server = Server::launch();
$version = one($server->admin(), 'SELECT VERSION()');
$report = (new Hunt($server->account(), true))->search($seed, $count)
    ?? (new Hunt($server->account()))->search($seed, $count);
echo $report ?? "$count programs of each kind from seed $seed on $version: no difference\n";
unset($server);
exit((int) ($report !== null));
