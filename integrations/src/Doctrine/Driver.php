<?php

declare(strict_types=1);

namespace RustPool\Doctrine;

use Doctrine\DBAL\Driver\AbstractMySQLDriver;
use Doctrine\DBAL\Driver\PDO\Connection;
use Doctrine\DBAL\Driver\PDO\Exception;
use PDOException;
use RustPool;
use RustPool\Attributes;

/** A driver for DBAL 3 and 4. `driverOptions` holds PDO attributes, the pool's options and `max`. */
final class Driver extends AbstractMySQLDriver
{
    private const DSN_KEYS = ['host', 'port', 'dbname', 'unix_socket', 'charset'];

    /** @param array<string, mixed>|null $poolOptions If given, `driverOptions` is read as the stock driver reads it. */
    public function __construct(private readonly ?array $poolOptions = null)
    {
        require_once __DIR__ . '/../Attributes.php';
    }

    /**
     * @param array<string, mixed> $params
     * @throws Exception
     */
    public function connect(#[\SensitiveParameter] array $params): Connection
    {
        // To pdo_mysql, localhost is the socket whatever the port.
        if (in_array($params['host'] ?? '', ['', 'localhost'], true)) {
            unset($params['port']);
        }
        if (($params['charset'] ?? '') === '') {
            $params['charset'] = 'server';
        }
        $dsn = 'mysql:';
        foreach (self::DSN_KEYS as $key) {
            $dsn .= isset($params[$key]) ? $key . '=' . (string) $params[$key] . ';' : '';
        }
        /** @var array<int|string, mixed> $given */
        $given = $params['driverOptions'] ?? [];
        $named = $this->poolOptions ?? array_filter($given, is_string(...), ARRAY_FILTER_USE_KEY);
        $options = Attributes::usedByPdoMysql($given) + $named;
        $options += ['user' => $params['user'] ?? null, 'password' => $params['password'] ?? null];
        $max = (int) ($options['max'] ?? 10);
        unset($options['max']);
        try {
            return new Connection((new RustPool($dsn, $max, $options))->get());
        } catch (PDOException $exception) {
            throw Exception::new($exception);
        }
    }
}
