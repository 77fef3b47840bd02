<?php

declare(strict_types=1);

use Illuminate\Container\Container;
use Illuminate\Database\Capsule\Manager;
use Illuminate\Events\Dispatcher;
use RustPool\Laravel\ServiceProvider;

/** What Composer's autoloader would do for Debian's packages and integrations/. */
function load_framework(string ...$packages): void
{
    // These releases predate PHP 8.4's deprecations.
    error_reporting(E_ALL & ~E_DEPRECATED);
    array_map(fn ($package) => require_once "$package/autoload.php", $packages);
    spl_autoload_register(function (string $class): void {
        if (preg_match('/^RustPool\\\\(Laravel|Doctrine)\\\\(\w+)$/', $class, $found)) {
            require __DIR__ . "/../../integrations/src/$found[1]/$found[2].php";
        }
    });
}

/** Laravel's stock MySQL settings, on a DSN in PDO's form. */
function laravel_settings(string $dsn): array
{
    parse_str(strtr(substr($dsn, strlen('mysql:')), ';', '&'), $parts);
    return $parts + [
        'driver' => 'mysql', 'database' => $parts['dbname'], 'username' => $parts['user'],
        'charset' => 'utf8mb4', 'collation' => 'utf8mb4_unicode_ci', 'strict' => true,
    ];
}

/** Laravel's database layer with its stock settings. */
function laravel(string $dsn, bool $withProvider, array $config = []): Manager
{
    load_framework('Illuminate/Database', 'Illuminate/Events');
    $capsule = new Manager($app = new Container());
    $capsule->setEventDispatcher($events = new Dispatcher($app));
    $app->instance('db', $capsule->getDatabaseManager());
    $capsule->addConnection($config + laravel_settings($dsn));
    if ($withProvider) {
        $provider = new ServiceProvider($app);
        $provider->register();
        $provider->boot($events);
    }
    return $capsule;
}
