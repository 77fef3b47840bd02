<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Database\DatabaseManager;
use Illuminate\Database\Events\QueryExecuted;
use Illuminate\Foundation\Application;

/** Pools Laravel's MySQL and MariaDB connections. */
final class ServiceProvider extends \Illuminate\Support\ServiceProvider
{
    /** Not JobProcessed: the sync queue sends that in the middle of a request's transaction. */
    private const BETWEEN_UNITS_OF_WORK = [
        'Illuminate\Queue\Events\Looping',
        'Laravel\Octane\Events\RequestTerminated',
        'Laravel\Octane\Events\TaskTerminated',
        'Laravel\Octane\Events\TickTerminated',
    ];

    public function register(): void
    {
        /** @var \ArrayAccess<string, string|null> $config */
        $config = $this->app->make('config');
        // In the configuration it outlasts `config:cache`, after which .env is not read.
        $ca = $config['database.rustpool_ssl_ca'] ??= Connector::caFromEnvironment();
        $this->app->bind('db.connector.mysql', static fn (): Connector => new Connector($ca));
        $this->app->bind('db.connector.mariadb', static fn (): Connector => new Connector($ca));
    }

    public function boot(Dispatcher $events): void
    {
        $renewal = new Renewal($events);
        $events->listen(self::BETWEEN_UNITS_OF_WORK, fn () => $this->returnConnections($renewal));
        $app = $this->app;
        if ($app instanceof Application) {
            $events->listen(QueryExecuted::class, static function (QueryExecuted $query) use ($app, $renewal): void {
                if (!$app->isBooted()) {
                    $renewal->remember($query);
                }
            });
        }
    }

    private function returnConnections(Renewal $renewal): void
    {
        /** @var DatabaseManager|null $manager */
        $manager = $this->app->resolved('db') ? $this->app->make('db') : null;
        /** @var \Illuminate\Database\Connection $connection */
        foreach ($manager?->getConnections() ?? [] as $connection) {
            $renewal->renew($connection);
        }
    }
}
