<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Closure;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Database\Connection;
use Illuminate\Database\Events\QueryExecuted;
use PDOStatement;
use ReflectionClass;
use Throwable;
use WeakMap;

/**
 * Returns a connection's PDOs, and repeats for the next ones what was done once for the first.
 *
 * @internal
 */
final class Renewal
{
    /** From Laravel 9. */
    private const ESTABLISHED = 'Illuminate\Database\Events\ConnectionEstablished';
    private const SETTING = '/^\s*(USE|SET)\b(?!\s*(PASSWORD|STATEMENT|TRANSACTION|DEFAULT\s+ROLE)\b)/i';
    private const BEYOND_SESSION = '/\b(GLOBAL|PERSIST|PERSIST_ONLY)\b[\s.`]+\w+`?\s*:?=/i';

    /** @var WeakMap<Connection, list<array{string, array<array-key, mixed>}>> */
    private WeakMap $settings;

    public function __construct(private readonly Dispatcher $events)
    {
        $this->settings = new WeakMap();
    }

    /** For a statement of the application's boot, which a worker runs only once. */
    public function remember(QueryExecuted $query): void
    {
        if (preg_match(self::SETTING, $query->sql) === 1 && preg_match(self::BEYOND_SESSION, $query->sql) === 0) {
            $earlier = $this->settings[$query->connection] ?? [];
            $this->settings[$query->connection] = [...$earlier, [$query->sql, $query->bindings]];
        }
    }

    public function renew(Connection $connection): void
    {
        $writer = $connection->getRawPdo();
        $reader = $connection->getRawReadPdo();
        $nextWriter = Connector::successor($writer);
        $nextReader = Connector::successor($reader);
        if ($nextWriter === null && $nextReader === null) {
            return;
        }
        // Not reconnect(), which needs the name to be in the configuration, and reads that anew.
        $connection->disconnect();
        $connection->setPdo($nextWriter ?? $writer);
        // Without a reader of its own, it reads through the writer.
        $connection->setReadPdo($reader === $writer ? null : $nextReader ?? $reader);
        $this->setUpAtFirstUse($connection);
    }

    /** Not at once, as an idle worker must hold no connection. */
    private function setUpAtFirstUse(Connection $connection): void
    {
        $writer = $connection->getRawPdo();
        $reader = $connection->getRawReadPdo();
        $open = function (bool $isWriter) use ($connection, $writer, $reader): mixed {
            $connection->setPdo($writer)->setReadPdo($reader);
            try {
                $this->setUp($connection);
            } catch (Throwable $error) {
                // The next attempt must not run without the set-up.
                $connection->setPdo($writer)->setReadPdo($reader);
                $this->setUpAtFirstUse($connection);
                throw $error;
            }
            $pdo = $isWriter ? $connection->getRawPdo() : $connection->getRawReadPdo();
            return $pdo instanceof Closure ? $pdo() : $pdo;
        };
        if ($writer instanceof Closure) {
            $connection->setPdo(static fn (): mixed => $open(true));
        }
        if ($reader instanceof Closure) {
            $connection->setReadPdo(static fn (): mixed => $open(false));
        }
    }

    private function setUp(Connection $connection): void
    {
        // Laravel's own reconnect() sends it again too.
        if (class_exists(self::ESTABLISHED)) {
            /** @var class-string $event */
            $event = self::ESTABLISHED;
            $this->events->dispatch((new ReflectionClass($event))->newInstance($connection));
        }
        foreach ($this->settings[$connection] ?? [] as [$sql, $bindings]) {
            if ($bindings === []) {
                $connection->getPdo()->exec($sql);
                continue;
            }
            // Not statement(), which would count as a write for the `sticky` option.
            /** @var PDOStatement $statement */
            $statement = $connection->getPdo()->prepare($sql);
            $connection->bindValues($statement, $connection->prepareBindings($bindings));
            $statement->execute();
        }
    }
}
