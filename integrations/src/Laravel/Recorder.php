<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use PDO;
use PDOStatement;

/**
 * Takes down the statements that Laravel runs on a new connection, whatever its version sends.
 *
 * @internal
 */
final class Recorder extends PDO
{
    /** Laravel asks only whether the server is at least this, as all that RustPool supports are. */
    private const SERVER_VERSION = '8.0.11';

    /** @var list<string> */
    public array $statements = [];

    public function __construct()
    {
    }

    public function exec(string $statement): int
    {
        $this->statements[] = $statement;
        return 0;
    }

    /** @param array<array-key, mixed> $options */
    public function prepare(string $query, array $options = []): PDOStatement
    {
        $this->exec($query);
        return new class extends PDOStatement {
            /** @param array<array-key, mixed>|null $params */
            public function execute(?array $params = null): bool
            {
                return true;
            }
        };
    }

    public function getAttribute(int $attribute): ?string
    {
        return $attribute === PDO::ATTR_SERVER_VERSION ? self::SERVER_VERSION : null;
    }
}
