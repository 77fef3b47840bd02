<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** One test's own user and database, and an outside view of them. */
final class Account
{
    public const PASSWORD = 'hunter2-secret';
    /** The server lists a connection for a moment after it has hung up. MariaDB says "Busy" while it does so. */
    public const NOT_CLOSING = "command NOT IN ('Quit', 'Killed', 'Busy')";

    private ?\PDO $admin = null;

    public function __construct(public readonly Server $server, public readonly string $name)
    {
    }

    public function create(string $limits = ''): void
    {
        $this->server->admin()->exec("CREATE DATABASE $this->name;
            CREATE USER $this->name IDENTIFIED BY '" . self::PASSWORD . "' $limits;
            GRANT ALL ON $this->name.* TO $this->name");
    }

    /** A further database that this user may use. Gives its name. */
    public function addDatabase(string $suffix): string
    {
        $name = "$this->name$suffix";
        $this->admin()->exec("CREATE DATABASE `$name`; GRANT ALL ON `$name`.* TO $this->name");
        return $name;
    }

    public function dsn(?int $port = null, string $host = '127.0.0.1', ?string $database = null): string
    {
        [$port, $database] = [$port ?? $this->server->port, $database ?? $this->name];
        return "mysql:host=$host;port=$port;dbname=$database;user=$this->name;password=" . self::PASSWORD;
    }

    public function pool(int $max = 10, array $options = []): \RustPool
    {
        return new \RustPool($this->dsn(), $max, $options);
    }

    /** A mysqli link, which is pooled if the takeover is on. `$arguments` replace those of `real_connect()` by name. */
    public function link(array $options = [], mixed ...$arguments): \mysqli
    {
        $link = mysqli_init();
        array_map($link->options(...), array_keys($options), $options);
        $login = ['hostname' => '127.0.0.1', 'username' => $this->name, 'password' => self::PASSWORD];
        $link->real_connect(...$arguments + $login + ['database' => $this->name, 'port' => $this->server->port]);
        return $link;
    }

    /** An expression that opens a mysqli link, for another process. */
    public function linkCode(string $host = '127.0.0.1'): string
    {
        return "new mysqli('$host', '$this->name', '" . self::PASSWORD . "', '$this->name', {$this->server->port})";
    }

    /** The server's root, in this database. */
    public function admin(): \PDO
    {
        if (!$this->admin || attempt(fn () => $this->admin->exec('DO 0')) instanceof \Throwable) {
            $this->admin = $this->server->admin();
            $this->admin->exec("USE $this->name");
        }
        return $this->admin;
    }

    /** The ids of this user's connections, in order. */
    public function connections(string $condition = 'TRUE'): array
    {
        $sql = "SELECT id FROM information_schema.processlist WHERE user = '$this->name' AND $condition ORDER BY id";
        return $this->admin()->query($sql)->fetchAll(\PDO::FETCH_COLUMN);
    }

    public function kill(int $id): void
    {
        $this->admin()->exec("KILL $id");
        // MySQL can lose a KILL that comes during a reset.
        eventually(function () use ($id) {
            attempt(fn () => $this->admin()->exec("KILL $id"));
            return !in_array($id, $this->connections());
        });
    }
}
