<?php

declare(strict_types=1);

spl_autoload_register(function (string $class): void {
    $folders = [
        'RustPool\\Testing\\' => __DIR__,
        'RustPool\\Soak\\' => __DIR__ . '/../soak',
        'RustPool\\Clusters\\' => __DIR__ . '/../clusters',
        'RustPool\\Bench\\' => __DIR__ . '/../../bench/src',
    ];
    foreach ($folders as $prefix => $folder) {
        if (str_starts_with($class, $prefix)) {
            require "$folder/" . strtr(substr($class, strlen($prefix)), '\\', '/') . '.php';
        }
    }
});

require __DIR__ . '/assertions.php';
require __DIR__ . '/helpers.php';
