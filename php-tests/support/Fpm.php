<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A real php-fpm with a fixed number of workers. */
final class Fpm extends WebServer
{
    private ?FastCgi $client = null;

    /** `$settings` are lines of the pool's configuration; `$env` reaches the scripts. */
    public function __construct(int $workers = 1, array $env = [], array $settings = [], array $ini = [])
    {
        parent::__construct();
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
        $this->start($command, $env, $workers);
    }

    public static function binary(): string
    {
        return 'php-fpm' . PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;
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

    public function capacity(): int
    {
        return count($this->workers());
    }
}
