<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Illuminate\Database\Connectors\MySqlConnector;
use PDO;
use RustPool;

/** Borrows from a pool whose `init` is what Laravel would send after each connect. */
final class Connector extends MySqlConnector
{
    private ?Recorder $recorder = null;

    /** @param array<array-key, mixed> $config */
    public function connect(#[\SensitiveParameter] array $config): PDO
    {
        /** @var array<string, mixed>|bool $pool */
        $pool = $config['pool'] ?? [];
        if ($pool === false) {
            return (new MySqlConnector())->connect($config);
        }
        $pool = is_array($pool) ? $pool : [];
        // To pdo_mysql, localhost is the socket whatever the port.
        if (($config['host'] ?? null) === 'localhost') {
            unset($config['port']);
        }
        $this->recorder = $recorder = new Recorder();
        parent::connect($config);

        /** @var list<string>|string $init */
        $init = $pool['init'] ?? [];
        $options = [
            'user' => $config['username'] ?? null,
            'password' => $config['password'] ?? null,
            'init' => [...$recorder->statements, ...(array) $init],
        ];
        $options = $this->getOptions($config) + $options + array_diff_key($pool, ['max' => true]);
        return (new RustPool($this->getDsn($config), (int) ($pool['max'] ?? 10), $options))->get();
    }

    /**
     * @param array<array-key, mixed> $config
     * @param array<array-key, mixed> $options
     */
    public function createConnection(mixed $dsn, #[\SensitiveParameter] array $config, array $options): PDO
    {
        return $this->recorder ?? parent::createConnection((string) $dsn, $config, $options);
    }
}
