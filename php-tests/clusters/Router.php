<?php

declare(strict_types=1);

namespace RustPool\Clusters;

use RustPool\Testing\{Process, Server};

/** MySQL Router on loopback, with one route to the first of some servers that answers. */
final class Router
{
    public readonly int $port;
    private Process $process;

    /** `$settings` are those of the route. */
    public function __construct(array $servers, array $settings)
    {
        $this->port = free_port();
        $folder = temp_dir();
        $destinations = implode(',', array_map(fn (Server $server) => "127.0.0.1:$server->port", $servers));
        $lines = [
            '[DEFAULT]', 'plugin_folder=' . self::root() . '/usr/lib/mysqlrouter/plugin', 'logging_folder=',
            "runtime_folder=$folder", "data_folder=$folder",
            '[connection_pool]', 'max_idle_server_connections=16',
            '[routing:test]', 'bind_address=127.0.0.1', "bind_port=$this->port", "destinations=$destinations",
            'routing_strategy=first-available', 'max_connect_errors=1000000',
            ...array_map(fn (string $name) => "$name=$settings[$name]", array_keys($settings)),
        ];
        file_put_contents("$folder/conf", implode("\n", $lines) . "\n");
        $this->process = new Process([...self::command(), '--config', "$folder/conf"], "$folder/log");
        eventually(function () use ($folder) {
            $this->process->isRunning() || throw new \RuntimeException(file_get_contents("$folder/log"));
            return @stream_socket_client("tcp://127.0.0.1:$this->port");
        });
    }

    public static function version(): string
    {
        return trim(Process::output([...self::command(), '--version']));
    }

    /** It is of a later Debian, so it runs on the libraries that were unpacked with it. */
    private static function command(): array
    {
        [$loader] = glob(self::root() . '/usr/lib/*-linux-gnu/ld-linux-*');
        $libraries = dirname($loader) . ':' . self::root() . '/usr/lib/mysql-router';
        return [$loader, '--library-path', $libraries, self::root() . '/usr/bin/mysqlrouter'];
    }

    private static function root(): string
    {
        return dirname(downloads()) . '/mysql-router';
    }
}
