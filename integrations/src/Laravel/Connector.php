<?php

declare(strict_types=1);

namespace RustPool\Laravel;

use Closure;
use Illuminate\Database\Connectors\MySqlConnector;
use PDO;
use RustPool;
use RustPool\Attributes;
use WeakMap;

/** Laravel's own connector, with a pool in the place of `new PDO`. */
final class Connector extends MySqlConnector
{
    /** @var WeakMap<PDO, Closure(): PDO>|null */
    private static ?WeakMap $successors = null;

    private ?RustPool $pool = null;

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
        return $pdo instanceof PDO ? self::$successors[$pdo] ?? null : null;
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
        $account = [
            'user' => $config['username'] ?? null,
            'password' => $pool['password'] ?? $config['password'] ?? null,
        ];
        $options = $this->attributes($config) + $account + array_diff_key($pool, ['max' => true, 'init' => true]);
        $connector = clone $this;
        // Laravel sends its own SET NAMES if a charset is configured.
        $dsn = $this->getDsn($config) . (isset($config['charset']) ? '' : ';charset=server');
        $connector->pool = new RustPool($dsn, (int) ($pool['max'] ?? 10), $options);
        /** @var list<string>|string $init */
        $init = $pool['init'] ?? [];
        // Laravel's own frames would show them in a trace.
        unset($config['password'], $config['url'], $config['pool']);
        return $connector->borrow($config, (array) $init);
    }

    protected function createPdoConnection(
        mixed $dsn,
        mixed $username,
        #[\SensitiveParameter] mixed $password,
        mixed $options,
    ): PDO {
        /** @var array{string, string, string, array<array-key, mixed>} $given */
        $given = [$dsn, $username, $password, $options];
        return $this->pool?->get() ?? parent::createPdoConnection(...$given);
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

    /**
     * @param array<array-key, mixed> $config
     * @param list<string> $init
     */
    private function borrow(array $config, array $init): PDO
    {
        $pdo = parent::connect($config);
        // Not as the pool's `init`, which would come before Laravel's settings.
        foreach ($init as $sql) {
            if (trim($sql, "; \t\r\n") !== '') {
                $pdo->exec($sql);
            }
        }
        self::$successors ??= new WeakMap();
        self::$successors[$pdo] = fn (): PDO => $this->borrow($config, $init);
        return $pdo;
    }
}
