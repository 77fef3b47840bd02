<?php

declare(strict_types=1);

namespace RustPool\Doctrine;

use Doctrine\DBAL\Driver as DbalDriver;
use Doctrine\DBAL\Driver\Middleware\AbstractDriverMiddleware;
use LogicException;

/** Puts our driver in the place of `pdo_mysql`, also where a `url` parameter overrules `driverClass`. */
final class Middleware implements DbalDriver\Middleware
{
    /** @param array<string, mixed> $options The pool's options and `max`. */
    public function __construct(private readonly array $options = [])
    {
    }

    public function wrap(DbalDriver $driver): DbalDriver
    {
        if ($driver instanceof DbalDriver\PDO\MySQL\Driver) {
            return new Driver($this->options);
        }
        if (!$driver instanceof AbstractDriverMiddleware) {
            return $driver;
        }
        // Only the parameters tell which driver is inside.
        return new class ($driver) extends AbstractDriverMiddleware {
            public function connect(#[\SensitiveParameter] array $params): DbalDriver\Connection
            {
                if (($params['driver'] ?? null) === 'pdo_mysql' && !isset($params['driverClass'])) {
                    throw new LogicException(Middleware::class . ' must be the first middleware; raise its priority');
                }
                return parent::connect($params);
            }
        };
    }
}
