<?php

// Prints resident KiB for one idle connection, or for a buffered result. Usage: memory.php WHO WHAT

declare(strict_types=1);

require __DIR__ . '/../../php-tests/support/bootstrap.php';

[, $who, $what] = $argv;
[$dsn, $options] = [(string) getenv('DSN'), [PDO::ATTR_EMULATE_PREPARES => $what === 'emulated']];
$open = static function () use ($who, $what, $dsn, $options): PDO {
    $pdo = $who === 'ours' ? (new RustPool($dsn, 101, $options))->get() : new PDO($dsn, null, null, $options);
    // An old connection: its traffic has passed through all of its buffers.
    foreach (range(1, $what === 'idle' ? 300 : 1) as $query) {
        same(run($pdo, 'SELECT * FROM users WHERE id <= ?', [100])->rowCount(), 100);
    }
    return $pdo;
};
$first = $open();
$before = footprint()['memory'];
$kept = $what === 'idle' ? array_map($open, range(1, 100)) : [run($first, 'SELECT * FROM users')];
if ($what === 'idle' && $who === 'ours') {
    array_map((new RustPool($dsn, 101, $options))->put(...), $kept);
}
echo (footprint()['memory'] - $before) / count($kept);
