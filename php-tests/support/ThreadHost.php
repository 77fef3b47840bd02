<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** One process that runs PHP on many threads, from `host.c`. Its scripts find the account in `getenv('DSN')`. */
final class ThreadHost
{
    public readonly string $dir;
    public readonly Process $process;
    private $listener;

    public function __construct(Account $account, array $ini = [], array $env = [])
    {
        $this->dir = temp_dir();
        $this->listener = stream_socket_server("unix://$this->dir/socket");
        $this->configure($ini);
        $env += ['DSN' => $account->dsn(), 'PHP_INI_SCAN_DIR' => $this->dir];
        $this->process = new Process([self::binary()], null, $env);
        same($this->process->readLine(), 'started');
    }

    public function thread(): HostThread
    {
        $this->process->tell("$this->dir/socket");
        return new HostThread(stream_socket_accept($this->listener), $this->dir);
    }

    /** @return list<HostThread> */
    public function threads(int $count): array
    {
        return array_map($this->thread(...), range(1, $count));
    }

    /** @return list<HostThread> each in a worker's loop */
    public function loops(int $count): array
    {
        return array_map(fn (HostThread $thread) => $thread->loop(), $this->threads($count));
    }

    /** Shuts PHP down once all threads have ended, and starts it with these settings. */
    public function reload(array $ini = []): void
    {
        $this->configure($ini);
        same($this->process->ask(''), 'started');
    }

    private function configure(array $ini): void
    {
        $ini += ['html_errors' => 0, 'max_execution_time' => 0, 'error_log' => "$this->dir/log"];
        file_put_contents("$this->dir/host.ini", implode("\n", Process::iniLines($ini)));
    }

    private static function binary(): string
    {
        $binary = sandbox() . '/host';
        if (!is_file($binary)) {
            $includes = explode(' ', trim(Process::output([getenv('PHP_CONFIG'), '--includes'])));
            $headers = array_map(fn (string $flag) => '-isystem' . substr($flag, 2), $includes);
            $flags = ['-D_GNU_SOURCE', '-Wall', '-Wextra', '-Werror', '-pthread', '-Wl,-rpath,' . PHP_PREFIX . '/lib'];
            $built = temp_dir() . '/host';
            $files = [__DIR__ . '/host.c', PHP_PREFIX . '/lib/libphp.so'];
            Process::output(['cc', ...$flags, ...$headers, '-o', $built, ...$files]);
            // Other tests may be building it too.
            rename($built, $binary);
        }
        return $binary;
    }
}
