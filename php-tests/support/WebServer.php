<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** What php-fpm and Apache have in common. */
abstract class WebServer
{
    public readonly string $dir;
    public readonly Process $master;

    public function __construct()
    {
        $this->dir = temp_dir();
    }

    abstract public function connect(): FastCgi|Http;

    /** How many requests it can run at once. */
    abstract public function capacity(): int;

    /** Frees a worker that a kept connection holds. */
    public function disconnect(): void
    {
    }

    /** Saves code as a script and gives its path. */
    public function script(string $code): string
    {
        $path = "$this->dir/" . md5($code) . '.php';
        is_file($path) || file_put_contents($path, "<?php $code");
        return $path;
    }

    /**
     * Keeps `$clients` requests in flight while `$next` gives a query, and shows each response, null
     * if the worker died, to `$done($response, $query, $seconds)`. `$visitors` adds to each client's `$_SERVER`.
     */
    public function load(string $script, int $clients, callable $next, callable $done, array $visitors = []): void
    {
        $this->disconnect();
        $busy = [];
        $send = function (FastCgi|Http $client, int $number) use (&$busy, $script, $next, $visitors) {
            if (($query = $next()) !== null) {
                $sent = hrtime(true);
                $client->send($script, $query, $visitors[$number] ?? []);
                $busy[(int) $client->socket] = [$client, $number, $query, $sent];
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

    /** The master's child processes. */
    public function workers(): array
    {
        $children = (string) @file_get_contents("/proc/{$this->master->pid}/task/{$this->master->pid}/children");
        return array_map('intval', preg_split('/ /', $children, flags: PREG_SPLIT_NO_EMPTY));
    }

    public function log(): string
    {
        return file_get_contents("$this->dir/log");
    }

    protected function start(array $command, array $env, int $workers): void
    {
        $this->master = new Process($command, "$this->dir/log", $env, SIGTERM);
        eventually(fn () => count($this->workers()) === $workers || !$this->master->isRunning());
        $this->master->isRunning() || throw new \RuntimeException(static::class . ' did not start: ' . $this->log());
    }
}
