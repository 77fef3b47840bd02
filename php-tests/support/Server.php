<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A throwaway MariaDB on loopback, or MySQL when MYSQLD names its mysqld. */
final class Server
{
    private ?Process $process = null;

    private function __construct(public readonly int $port, public readonly string $dir, private array $flags = [])
    {
    }

    public static function isMySql(): bool
    {
        return (bool) getenv('MYSQLD');
    }

    public static function isMySql57(): bool
    {
        static $version;
        return self::isMySql() && str_contains($version ??= Process::output([getenv('MYSQLD'), '-V']), 'Ver 5.7.');
    }

    /** The server that the test runner started. */
    public static function shared(): self
    {
        $where = getenv('RUSTPOOL_SERVER') ?: throw new \RuntimeException('No server: run the tests with make');
        [$port, $dir] = explode(' ', $where, 2);
        return new self((int) $port, $dir);
    }

    public static function launch(string ...$flags): self
    {
        $server = new self(free_port(), temp_dir(), $flags);
        Process::output(['cp', '-a', '--sparse=always', self::template(), "$server->dir/data"]);
        if (self::isMySql()) {
            unlink("$server->dir/data/auto.cnf");
        }
        $server->start();
        return $server;
    }

    public function __destruct()
    {
        if ($this->process !== null) {
            $this->process->stop();
            exec('rm -rf ' . escapeshellarg("$this->dir/data"));
        }
    }

    /** Makes this the server of child processes. */
    public function share(): self
    {
        putenv("RUSTPOOL_SERVER=$this->port $this->dir");
        return $this;
    }

    public function socket(): string
    {
        return "$this->dir/socket";
    }

    public function start(): void
    {
        $flags = [
            "--datadir=$this->dir/data", "--tmpdir=$this->dir", "--socket={$this->socket()}", "--port=$this->port",
            "--server-id=$this->port", "--pid-file=$this->dir/pid", '--bind-address=127.0.0.1', '--skip-name-resolve',
            '--character-set-server=utf8mb4', '--max-connections=400', '--max-connect-errors=1000000',
            '--innodb-flush-log-at-trx-commit=2', '--local-infile=1', '--max-allowed-packet=16M',
        ];
        if (self::isMySql57()) {
            // This build looks for its plugins where it was compiled.
            $flags[] = '--plugin-dir=' . dirname(getenv('MYSQLD'), 2) . '/lib/plugin';
        } elseif (self::isMySql()) {
            array_push($flags, '--mysqlx=0', '--skip-log-bin', '--mysql-native-password=ON');
        } else {
            $flags[] = "--plugin-dir=$this->dir";
        }
        $command = [getenv('MYSQLD') ?: 'mariadbd', ...self::commonFlags(), ...$flags, ...$this->flags];
        $this->process = new Process($command, "$this->dir/log");
        eventually(function () {
            if (!$this->process->isRunning()) {
                throw new \RuntimeException('The server did not start: ' . file_get_contents("$this->dir/log"));
            }
            $admin = attempt($this->admin(...));
            return $admin instanceof \Error ? throw $admin : $admin instanceof \PDO;
        }, seconds: 120);
    }

    /** After a clean shutdown, which some flags need. */
    public function restartWith(string ...$flags): void
    {
        $this->admin()->exec('SET GLOBAL innodb_fast_shutdown = 0');
        $this->process->signal(SIGTERM);
        $this->process->wait();
        array_push($this->flags, ...$flags);
        $this->start();
    }

    /** With SIGKILL. */
    public function kill(): void
    {
        $this->process->stop();
    }

    public function signal(int $signal): void
    {
        $this->process->signal($signal);
    }

    public function admin(): \PDO
    {
        $options = ['user' => 'root', 'connect_timeout' => 60, 'timeout' => 60];
        return (new \RustPool("mysql:unix_socket={$this->socket()}", 1, $options))->dedicated();
    }

    /** Runs SQL as root in another process, so that no pool of this one can know of it. */
    public function runElsewhere(string $sql): void
    {
        $code = Server::class . '::shared()->admin()->exec(getenv("SQL"));';
        Process::output(Process::php($code), ['RUSTPOOL_SERVER' => "$this->port $this->dir", 'SQL' => $sql]);
    }

    /** A new user with a database of the same name. */
    public function account(string $limits = ''): Account
    {
        $account = new Account($this, 't' . bin2hex(random_bytes(5)));
        $account->create($limits);
        return $account;
    }

    private static function commonFlags(): array
    {
        $user = posix_geteuid() === 0 ? ['--user=root'] : [];
        $log = self::isMySql() && !self::isMySql57() ? 'redo-log-capacity' : 'log-file-size';
        return ['--no-defaults', ...$user, "--innodb-$log=8M", '--innodb-buffer-pool-size=64M'];
    }

    /** An empty data directory, made once. */
    private static function template(): string
    {
        $data = sandbox() . '/template';
        if (!is_dir($data)) {
            $install = self::isMySql()
                ? ['--initialize-insecure', '--loose-auto-generate-certs=OFF']
                : ['--auth-root-authentication-method=normal', '--skip-test-db', '--skip-name-resolve'];
            $program = getenv('MYSQLD') ?: 'mariadb-install-db';
            // A server that starts deletes the temporary tables in its tmpdir, also those of other servers.
            $folders = ["--datadir=$data", '--tmpdir=' . temp_dir()];
            Process::output([$program, ...self::commonFlags(), ...$folders, ...$install]);
        }
        return $data;
    }
}
