<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, FastCgi, Fpm, Process, Relay};

/** One contender's FPM worker and 1 ms link, and a browser that keeps its cookies. */
final class Site
{
    public readonly Relay $relay;
    public int $requests = 0;
    private Fpm $fpm;
    private FastCgi $client;

    /** @var array<string, string> */
    private array $cookies = [];

    public function __construct(public readonly Account $account, public readonly string $contender)
    {
        $this->relay = new Relay($account->server->port, 0.001);
    }

    /**
     * If we are root, the worker of an application that owns a `$root` runs as nobody: Tiny Tiny RSS insists.
     *
     * @param array<string, string> $env
     */
    public function start(?string $root = null, array $env = []): void
    {
        [$dir, $settings] = [temp_dir(), []];
        // Tiny Tiny RSS checks that mysqli is loaded, but queries through PDO.
        $extensions = ['dom', 'fileinfo', 'intl', 'mysqli', 'xml'];
        file_put_contents("$dir/extensions.ini", 'extension=' . implode("\nextension=", $extensions));
        if ($root !== null && posix_geteuid() === 0) {
            $settings = ['user = nobody', 'group = nogroup'];
            Process::output(['chown', '-R', 'nobody', $root, $dir]);
            chgrp(sandbox(), 'nogroup');
            chmod(sandbox(), 0710);
        }
        // The divisor is that of Debian's php.ini.
        $ini = ['session.gc_divisor' => 1000, 'rustpool.shared_dir' => $dir];
        $ini += $this->contender === 'takeover' ? ['rustpool.takeover' => 1] : [];
        $env += ['DSN' => $this->account->dsn($this->relay->port), 'PHP_INI_SCAN_DIR' => $dir];
        $this->fpm = new Fpm(1, $env, $settings, $ini);
        $this->client = $this->fpm->connect();
    }

    /**
     * @param array<string, int|string> $query
     * @param array<string, int|string> $form
     */
    public function request(string $script, array $query, array $form = []): string
    {
        $this->requests++;
        $server = [
            'REMOTE_ADDR' => '127.0.0.1',
            'HTTP_HOST' => 'localhost',
            'REQUEST_URI' => '/' . basename($script),
            'SCRIPT_NAME' => '/' . basename($script),
            'HTTP_USER_AGENT' => 'Mozilla/5.0',
            'HTTP_ACCEPT_LANGUAGE' => 'en-US',
            'HTTP_ACCEPT_CHARSET' => 'utf-8',
            'HTTP_COOKIE' => implode('; ', $this->cookies),
        ];
        $body = $this->client->request($script, $query, $server, $form);
        preg_match_all('/^Set-Cookie: ((\w+)=[^;\r]*)/mi', $this->client->headers, $found);
        $this->cookies = array_combine($found[2], $found[1]) + $this->cookies;
        return $body ?? throw new \RuntimeException($this->fpm->log());
    }

    public function cookie(string $name): string
    {
        return substr($this->cookies[$name], strlen("$name="));
    }
}
