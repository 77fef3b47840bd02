<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A child process that ends with its parent, however that ends. */
final class Process
{
    public readonly int $pid;
    private $handle;
    private array $pipes = [];
    private int $parent;
    /** PHP 8.2 gives it only to the first call that sees the end. */
    private ?int $exitCode = null;

    /** Without a log, the child's input and output are pipes. */
    public function __construct(array $command, ?string $log = null, array $env = [], private int $stopSignal = SIGKILL)
    {
        $output = $log === null ? ['pipe', 'w'] : ['file', $log, 'a'];
        $this->handle = proc_open(
            ['setpriv', '--pdeathsig', $stopSignal === SIGKILL ? 'KILL' : 'TERM', ...$command],
            [['pipe', 'r'], $output, ['redirect', 1]],
            $this->pipes,
            null,
            // valgrind turns PHP's allocator off, and memory_limit with it.
            $env + ['USE_ZEND_ALLOC' => '1'] + getenv(),
        );
        $this->pid = $this->status()['pid'];
        $this->parent = getmypid();
    }

    public function __destruct()
    {
        $this->stop();
    }

    /** Runs a command to its end. */
    public static function run(array $command, array $env = []): array
    {
        $process = new self($command, null, $env);
        fclose($process->pipes[0]);
        $output = stream_get_contents($process->pipes[1]);
        return [$process->wait(), $output];
    }

    /** The output of a command that must succeed. */
    public static function output(array $command, array $env = []): string
    {
        [$status, $output] = self::run($command, $env);
        return $status === 0 ? $output : throw new \RuntimeException("$command[0] ended with $status: $output");
    }

    /** The command that runs code with the tests' functions loaded. */
    public static function php(string $code, array $ini = []): array
    {
        return [PHP_BINARY, ...self::iniFlags($ini), '-r', 'require "' . __DIR__ . "/bootstrap.php\"; $code"];
    }

    /** Two arguments for each setting, which is the only form that run-tests.php takes. */
    public static function iniFlags(array $ini): array
    {
        return array_merge(...array_map(fn ($name) => ['-d', "$name=$ini[$name]"], array_keys($ini)));
    }

    /** The same settings as lines of a php.ini. */
    public static function iniLines(array $ini): array
    {
        return array_map(fn (string $name) => "$name = \"$ini[$name]\"", array_keys($ini));
    }

    public function tell(string $line): void
    {
        fwrite($this->pipes[0], "$line\n");
    }

    public function ask(string $line): string
    {
        $this->tell($line);
        return $this->readLine();
    }

    public function readLine(): string
    {
        return rtrim((string) fgets($this->pipes[1]));
    }

    public function isRunning(): bool
    {
        return $this->handle !== null && $this->status()['running'];
    }

    public function signal(int $signal): void
    {
        proc_terminate($this->handle, $signal);
        // Its other threads run on until the main one has taken the signal.
        if ($signal === SIGSTOP) {
            eventually(fn () => str_contains(file_get_contents("/proc/$this->pid/stat"), ') T '));
        }
    }

    public function wait(): int
    {
        [$handle, $this->handle] = [$this->handle, null];
        $exitCode = proc_close($handle);
        return $this->exitCode ?? $exitCode;
    }

    public function stop(): void
    {
        if ($this->handle !== null && $this->parent === getmypid()) {
            $this->isRunning() && $this->signal($this->stopSignal);
            $this->wait();
        }
    }

    private function status(): array
    {
        $status = proc_get_status($this->handle);
        if (!$status['running'] && !$status['signaled']) {
            $this->exitCode ??= $status['exitcode'];
        }
        return $status;
    }
}
