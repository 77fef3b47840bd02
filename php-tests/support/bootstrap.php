<?php

declare(strict_types=1);

spl_autoload_register(function (string $class): void {
    if (str_starts_with($class, 'RustPool\\Testing\\')) {
        require __DIR__ . '/' . strtr(substr($class, strlen('RustPool\\Testing\\')), '\\', '/') . '.php';
    }
});

require __DIR__ . '/assertions.php';
require __DIR__ . '/helpers.php';
