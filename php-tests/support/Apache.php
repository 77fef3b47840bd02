<?php

declare(strict_types=1);

namespace RustPool\Testing;

/**
 * A real Apache with the event MPM, and one process of so many threads. If this PHP has no threads, Apache
 * gets the one in `THREADED_PHP`, with the extension in `THREADED_LIBRARY`.
 */
final class Apache extends WebServer
{
    private int $port;

    /** `$settings` are lines of Apache's configuration; `$env` reaches the scripts. */
    public function __construct(private int $threads, array $env = [], array $settings = [], array $ini = [])
    {
        parent::__construct();
        $this->port = free_port();
        $root = (PHP_ZTS ? PHP_PREFIX : getenv('THREADED_PHP')) . '/apache';
        $modules = "$root/usr/lib/apache2/modules";
        $lines = [
            "LoadModule mpm_event_module $modules/mod_mpm_event.so",
            "LoadModule authz_core_module $modules/mod_authz_core.so",
            "LoadModule php_module $root/libphp.so", "PHPIniDir $this->dir",
            "Listen 127.0.0.1:$this->port", 'ServerName localhost', 'DocumentRoot /', "ErrorLog $this->dir/log",
            "PidFile $this->dir/pid", "DefaultRuntimeDir $this->dir", 'SetHandler application/x-httpd-php',
            'MaxKeepAliveRequests 0', 'KeepAliveTimeout 600',
            "ThreadLimit $threads", "ThreadsPerChild $threads", "MaxRequestWorkers $threads", 'StartServers 1',
            'MinSpareThreads 1', "MaxSpareThreads $threads",
            // Room for the processes that finish their requests after a graceful restart.
            'ServerLimit 4',
            ...$settings,
        ];
        file_put_contents("$this->dir/apache.conf", implode("\n", $lines) . "\n");
        $this->configure($ini);
        // Apache does not serve as root, and another user may not be able to read the checkout.
        $user = ['--reuid=65534', '--regid=65534', '--clear-groups', '--pdeathsig=keep'];
        $rights = ['--inh-caps=+dac_override', '--ambient-caps=+dac_override'];
        $prefix = posix_geteuid() === 0 ? ['setpriv', ...$user, ...$rights] : [];
        // In a session of its own, as it stops by a signal to its whole process group.
        $command = ['setsid', "$root/usr/sbin/apache2", '-DFOREGROUND', '-f', "$this->dir/apache.conf"];
        $this->start([...$prefix, ...$command], $env + ['PHP_INI_SCAN_DIR' => "$this->dir/none"], 1);
    }

    /** Writes php.ini, which a restart reads again. */
    public function configure(array $ini): void
    {
        $ini += [
            'display_errors' => 1, 'html_errors' => 0, 'rustpool.shared_dir' => $this->dir,
            'zend_extension' => 'opcache', 'opcache.file_update_protection' => 0,
        ];
        $ours = getenv(PHP_ZTS ? 'RUSTPOOL_LIBRARY' : 'THREADED_LIBRARY');
        $extensions = ['pdo', 'mysqlnd', 'pdo_mysql', 'mysqli', $ours];
        $lines = [...array_map(fn (string $name) => "extension = $name", $extensions), ...Process::iniLines($ini)];
        file_put_contents("$this->dir/php.ini", implode("\n", $lines));
    }

    /** The old process finishes its requests while a new one starts. */
    public function restartGracefully(): void
    {
        $this->master->signal(SIGUSR1);
    }

    public function connect(): Http
    {
        return new Http($this->port, false);
    }

    public function keptConnection(): Http
    {
        return new Http($this->port, true);
    }

    public function capacity(): int
    {
        return $this->threads;
    }

    public function run(string $code, array $query = [], array $headers = []): string
    {
        $response = $this->connect()->request($this->script($code), $query, $headers);
        return $response ?? throw new \RuntimeException($this->log());
    }
}
