<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Database\DatabaseManager;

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
        $events->listen(self::BETWEEN_UNITS_OF_WORK, fn () => $this->returnConnections());
    }

    private function returnConnections(): void
    {
        /** @var DatabaseManager|null $manager */
        $manager = $this->app->resolved('db') ? $this->app->make('db') : null;
        /** @var \Illuminate\Database\Connection $connection */
        foreach ($manager?->getConnections() ?? [] as $connection) {
            $writer = $connection->getRawPdo();
            $reader = $connection->getRawReadPdo();
            [$nextWriter, $nextReader] = [Connector::successor($writer), Connector::successor($reader)];
            if ($nextWriter !== null || $nextReader !== null) {
                // Not reconnect(), which needs the name to be in the configuration, and reads that anew.
                $connection->disconnect();
                $connection->setPdo($nextWriter ?? $writer);
                // Without a reader of its own, it reads through the writer.
                $connection->setReadPdo($reader === $writer ? null : $nextReader ?? $reader);
            }
        }
    }
}
