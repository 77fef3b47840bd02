<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A real php-fpm with a fixed number of workers. */
final class Fpm
{
    public readonly string $dir;
    public readonly Process $master;
    private ?FastCgi $client = null;

    /** `$settings` are lines of the pool's configuration; `$env` reaches the scripts. */
    public function __construct(int $workers = 1, array $env = [], array $settings = [], array $ini = [])
    {
        $this->dir = temp_dir();
        $lines = [
            '[global]', "error_log = $this->dir/log", 'process_control_timeout = 5', '[pool]',
            "listen = $this->dir/socket", 'pm = static', "pm.max_children = $workers", 'clear_env = no',
            'catch_workers_output = yes', 'security.limit_extensions =', ...$settings,
        ];
        file_put_contents("$this->dir/fpm.conf", implode("\n", $lines));
        $ini += ['html_errors' => 0, 'opcache.file_update_protection' => 0];
        if (is_file(PHP_EXTENSION_DIR . '/opcache.so')) {
            $ini['zend_extension'] = 'opcache';
        }
        $command = [self::binary(), '-F', '-R', '-y', "$this->dir/fpm.conf", ...Process::iniFlags($ini)];
        $this->master = new Process($command, "$this->dir/log", $env, SIGTERM);
        eventually(fn () => count($this->workers()) === $workers || !$this->master->isRunning());
        $this->master->isRunning() || throw new \RuntimeException('php-fpm did not start: ' . $this->log());
    }

    public static function binary(): string
    {
        return 'php-fpm' . PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;
    }

    /** Saves code as a script and gives its path. */
    public function script(string $code): string
    {
        $path = "$this->dir/" . md5($code) . '.php';
        is_file($path) || file_put_contents($path, "<?php $code");
        return $path;
    }

    /** The response to one request, over a connection that is kept, and so from one worker. */
    public function run(string $code, array $query = []): string
    {
        $this->client ??= $this->connect();
        return $this->client->request($this->script($code), $query) ?? throw new \RuntimeException($this->log());
    }

    public function connect(): FastCgi
    {
        return new FastCgi("$this->dir/socket");
    }

    public function disconnect(): void
    {
        $this->client = null;
    }

    /**
     * Keeps `$clients` requests in flight while `$next` gives a query, and shows each response, null
     * if the worker died, to `$done($response, $query, $seconds)`. `$visitors` adds to each client's `$_SERVER`.
     */
    public function load(string $script, int $clients, callable $next, callable $done, array $visitors = []): void
    {
        $this->disconnect();
        $busy = [];
        $send = function (FastCgi $client, int $number) use (&$busy, $script, $next, $visitors) {
            if (($query = $next()) !== null) {
                $busy[(int) $client->socket] = [$client, $number, $query, hrtime(true)];
                $client->send($script, $query, $visitors[$number] ?? []);
            }
        };
        array_map($send, array_map($this->connect(...), range(1, $clients)), range(0, $clients - 1));
        while ($busy) {
            [$ready, $none] = [array_map(fn ($entry) => $entry[0]->socket, $busy), null];
            stream_select($ready, $none, $none, 60) || throw new \RuntimeException('No response: ' . $this->log());
            foreach (array_keys($ready) as $key) {
                [$client, $number, $query, $sent] = $busy[$key];
                unset($busy[$key]);
                $response = $client->receive();
                $done($response, $query, (hrtime(true) - $sent) / 1e9);
                $send($response === null ? $this->connect() : $client, $number);
            }
        }
    }

    public function workers(): array
    {
        $children = (string) @file_get_contents("/proc/{$this->master->pid}/task/{$this->master->pid}/children");
        return array_map('intval', preg_split('/ /', $children, flags: PREG_SPLIT_NO_EMPTY));
    }

    public function log(): string
    {
        return file_get_contents("$this->dir/log");
    }
}
