<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Closure;
use Illuminate\Database\Connectors\MySqlConnector;
use PDO;
use PDOException;
use RustPool;
use RustPool\Attributes;
use WeakMap;

/** Borrows from a pool whose `init` is what Laravel would send after each connect. */
final class Connector extends MySqlConnector
{
    /** @var WeakMap<PDO, RustPool>|null */
    private static ?WeakMap $pools = null;

    private ?Recorder $recorder = null;

    /** @param string|null $ca What the configuration has kept of `caFromEnvironment()`. */
    public function __construct(private readonly ?string $ca = null)
    {
        require_once __DIR__ . '/../Attributes.php';
    }

    /** The stock configuration passes this variable on only if pdo_mysql is loaded. */
    public static function caFromEnvironment(): ?string
    {
        $name = 'MYSQL_ATTR_SSL_CA';
        $path = (string) ($_SERVER[$name] ?? $_ENV[$name] ?? getenv($name));
        return in_array(strtolower($path), ['', 'null', '(null)', 'false', '(false)'], true) ? null : $path;
    }

    /**
     * For a PDO of ours, a function that borrows its successor.
     *
     * @return (Closure(): PDO)|null
     */
    public static function successor(mixed $pdo): ?Closure
    {
        $pool = $pdo instanceof PDO ? self::$pools[$pdo] ?? null : null;
        return $pool === null ? null : static fn (): PDO => self::borrow($pool);
    }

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
        $options = $this->attributes($config) + $options + array_diff_key($pool, ['max' => true]);
        $source = new RustPool($this->getDsn($config), (int) ($pool['max'] ?? 10), $options);
        try {
            return self::borrow($source);
        } catch (PDOException $exception) {
            return $this->causedByLostConnection($exception) ? self::borrow($source) : throw $exception;
        }
    }

    /**
     * @param array<array-key, mixed> $config
     * @param array<array-key, mixed> $options
     */
    public function createConnection(mixed $dsn, #[\SensitiveParameter] array $config, array $options): PDO
    {
        return $this->recorder ?? parent::createConnection((string) $dsn, $config, $options);
    }

    /**
     * @param array<array-key, mixed> $config
     * @return array<array-key, mixed>
     */
    private function attributes(array $config): array
    {
        $attributes = Attributes::usedByPdoMysql($this->getOptions($config));
        $ca = extension_loaded('pdo_mysql') ? null : $this->ca ?? self::caFromEnvironment();
        // PHP 8.5 deprecates the first name.
        $key = (int) constant(PHP_VERSION_ID < 80400 ? 'PDO::MYSQL_ATTR_SSL_CA' : 'Pdo\Mysql::ATTR_SSL_CA');
        return $attributes + ($ca === null ? [] : [$key => $ca]);
    }

    private static function borrow(RustPool $pool): PDO
    {
        self::$pools ??= new WeakMap();
        self::$pools[$pdo = $pool->get()] = $pool;
        return $pdo;
    }
}
