<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, FastCgi, Fpm, Process, Relay};

/** One contender's FPM workers and link to the server, and a browser that keeps its cookies. */
final class Site
{
    private const INI = [
        'stock' => [],
        'persistent' => [],
        'takeover' => ['rustpool.takeover' => 1],
        'multiplex' => ['rustpool.takeover' => 1, 'rustpool.multiplex' => 1],
    ];

    /** Where the application finds its server. */
    public readonly int $port;
    public int $requests = 0;
    public readonly Fpm $fpm;
    private FastCgi $client;
    private string $iniFolder;

    /** @var array<string, string> */
    private array $cookies = [];

    /**
     * Without a relay, the application connects straight to the server.
     *
     * @param array<string, int|string> $ini besides the contender's
     */
    public function __construct(
        public readonly Account $account,
        public readonly string $contender,
        public readonly ?Relay $relay,
        private int $workers = 1,
        private array $ini = [],
    ) {
        $this->port = $relay->port ?? $account->server->port;
    }

    /**
     * If we are root, the worker of an application that owns a `$root` runs as nobody: Tiny Tiny RSS insists.
     *
     * @param array<string, string> $env
     * @param list<string> $extensions besides those that every site loads
     * @param array<string, int|string> $ini
     */
    public function start(?string $root = null, array $env = [], array $extensions = [], array $ini = []): void
    {
        [$dir, $settings] = [temp_dir(), []];
        $extensions = ['dom', 'fileinfo', 'intl', 'xml', ...$extensions];
        file_put_contents("$dir/extensions.ini", 'extension=' . implode("\nextension=", $extensions));
        if ($root !== null && posix_geteuid() === 0) {
            $settings = ['user = nobody', 'group = nogroup'];
            Process::output(['chown', '-R', 'nobody', $root, $dir]);
            chgrp(sandbox(), 'nogroup');
            chmod(sandbox(), 0710);
        }
        // The divisor is that of Debian's php.ini.
        $ini += ['session.gc_divisor' => 1000, 'session.save_path' => $dir, 'rustpool.shared_dir' => $dir];
        $this->ini = $ini + $this->ini + self::INI[$this->contender];
        $env += ['DSN' => $this->account->dsn($this->port), 'PHP_INI_SCAN_DIR' => $dir];
        $this->fpm = new Fpm($this->workers, $env, $settings, $this->ini);
        $this->iniFolder = $dir;
    }

    /**
     * On the command line, with the workers' settings.
     *
     * @param list<string> $arguments
     */
    public function runScript(string $script, array $arguments): void
    {
        $command = [PHP_BINARY, ...Process::iniFlags($this->ini), $script, ...$arguments];
        Process::output($command, ['PHP_INI_SCAN_DIR' => $this->iniFolder]);
    }

    /**
     * @param array<string, int|string> $query
     * @param array<string, int|string> $form
     */
    public function request(string $script, array $query, array $form = []): string
    {
        $this->requests++;
        $body = $this->client()->request($script, $query, $this->serverVariables($script), $form);
        preg_match_all('/^Set-Cookie: ((\w+)=[^;\r]*)/mi', $this->client->headers, $found);
        $this->cookies = array_combine($found[2], $found[1]) + $this->cookies;
        return $body ?? throw new \RuntimeException($this->fpm->log());
    }

    /** @return array<string, string> what the browser sends, with its cookies */
    public function serverVariables(string $script): array
    {
        return [
            'REMOTE_ADDR' => '127.0.0.1',
            'HTTP_HOST' => 'localhost',
            'REQUEST_URI' => '/' . basename($script),
            'SCRIPT_NAME' => '/' . basename($script),
            'HTTP_USER_AGENT' => 'Mozilla/5.0',
            'HTTP_ACCEPT_LANGUAGE' => 'en-US',
            'HTTP_ACCEPT_CHARSET' => 'utf-8',
            'HTTP_COOKIE' => implode('; ', $this->cookies),
        ];
    }

    /** The pool's metrics, as this site's worker gives them. */
    public function metrics(): string
    {
        return $this->printed('RustPool::metrics()');
    }

    public function report(): string
    {
        return $this->printed('RustPool::report()');
    }

    /** Frees the worker that the browser has kept. */
    public function disconnect(): void
    {
        unset($this->client);
    }

    /** The sum of a counter's series, or of those with this label. */
    public function count(string $counter, string $label = ''): int
    {
        preg_match_all("/^rustpool_{$counter}[{].*$label.*[}] (\\d+)$/m", $this->metrics(), $found);
        return array_sum($found[1]);
    }

    public function forgetCookies(): void
    {
        $this->cookies = [];
    }

    public function cookie(string $name): string
    {
        return substr($this->cookies[$name], strlen("$name="));
    }

    private function printed(string $expression): string
    {
        $body = $this->client()->request($this->fpm->script("echo $expression;"));
        return $body ?? throw new \RuntimeException($this->fpm->log());
    }

    /** Not made in `start`, because FPM hangs up on a connection whose first request takes 5 s to come. */
    private function client(): FastCgi
    {
        return $this->client ??= $this->fpm->connect();
    }
}
