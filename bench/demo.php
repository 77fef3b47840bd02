<?php

// Sends real requests to one FPM worker, with the pool and with `new PDO`.

declare(strict_types=1);

use RustPool\Bench\{Report, Series};
use RustPool\Testing\{Fpm, Server};

require __DIR__ . '/../php-tests/support/bootstrap.php';
require __DIR__ . '/src/Report.php';
require __DIR__ . '/src/Series.php';

$server = getenv('DSN') ? null : Server::launch();
$dsn = $server?->account()->dsn() ?? (string) getenv('DSN');
$refusal = attempt(static fn (): PDO => (new RustPool($dsn))->dedicated());
if ($refusal instanceof Throwable) {
    fwrite(STDERR, "Cannot use that DSN: {$refusal->getMessage()}\n");
    exit(1);
}
$fpm = new Fpm(1, ['DSN' => $dsn]);
$ways = ['RustPool' => '(new RustPool(getenv("DSN")))->get()', 'new PDO' => '(new PDO(getenv("DSN")))'];
// pdo_mysql would find no host in a URL, and go to its default socket instead.
if (preg_match('~^\s*\w+://~', $dsn)) {
    echo "new PDO cannot read a URL. To compare with it, use DSN='mysql:host=…;user=…;password=…'.\n";
    unset($ways['new PDO']);
}
foreach ($ways as $name => $pdo) {
    $code = "try { echo {$pdo}->query('SELECT CONNECTION_ID()')->fetchColumn(); }
        catch (PDOException \$failure) { echo \$failure->getMessage(); }";
    $request = static fn (): string => $fpm->run($code);
    $ids = array_map($request, range(1, 5));
    if (!is_numeric($ids[0])) {
        echo "$name could not connect: $ids[0]\n";
        continue;
    }
    $time = Series::alternate(['it' => static fn (): float => Series::time($request)], 5, 100)['it']->median();
    printf(
        "%-8s  connection ids of 5 requests: %-24s %s per request\n",
        $name,
        implode(' ', $ids),
        Report::time($time),
    );
}
