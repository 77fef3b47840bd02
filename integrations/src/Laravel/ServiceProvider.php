<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Database\DatabaseManager;
use RustPool\Connection;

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
        $this->app->bind('db.connector.mysql', static fn (): Connector => new Connector());
        $this->app->bind('db.connector.mariadb', static fn (): Connector => new Connector());
    }

    public function boot(Dispatcher $events): void
    {
        $events->listen(self::BETWEEN_UNITS_OF_WORK, fn () => $this->returnConnections());
    }

    private function returnConnections(): void
    {
        /** @var DatabaseManager|null $manager */
        $manager = $this->app->resolved('db') ? $this->app->make('db') : null;
        /** @var \Illuminate\Database\Connection $connection */
        foreach ($manager?->getConnections() ?? [] as $name => $connection) {
            if ($connection->getRawPdo() instanceof Connection || $connection->getRawReadPdo() instanceof Connection) {
                // This drops the PDO, and borrows again only at the next query.
                $manager?->reconnect((string) $name);
            }
        }
    }
}
