<?php

declare(strict_types=1);

namespace RustPool\Clusters;

use RustPool\Testing\Process;

/** Processes that repeat a script's work until `stop`, and count what they see. One that prints anything has failed. */
final class Clients
{
    public readonly Tally $tally;

    /** @var list<Process> */
    private array $processes = [];

    public function __construct()
    {
        $this->tally = new Tally(temp_dir());
    }

    /** For the script. `$prepare` takes the tally and the arguments, and gives the step to repeat. */
    public static function serve(callable $prepare): void
    {
        $tally = new Tally(getenv('TALLY'));
        $arguments = unserialize(base64_decode(getenv('ARGUMENTS')));
        $step = $prepare($tally, ...$arguments);
        while ($tally->count('stop') === 0) {
            try {
                $step();
            } catch (\PDOException $error) {
                getenv('EXPECTS_ERRORS') || throw $error;
                usleep(20000);
            }
        }
    }

    public function start(string $script, array $arguments, array $env = [], array $ini = []): void
    {
        $env += ['TALLY' => $this->tally->folder, 'ARGUMENTS' => base64_encode(serialize($arguments))];
        $ini += ['error_log' => "{$this->tally->folder}/log"];
        $this->processes[] = new Process([PHP_BINARY, ...Process::iniFlags($ini), __DIR__ . "/$script"], null, $env);
    }

    /** Waits until a counter has grown by this much. */
    public function await(string $name, int $more): void
    {
        $goal = $this->tally->count($name) + $more;
        $this->awaitThat(fn () => $this->tally->count($name) >= $goal, "$more more of \"$name\"");
    }

    public function awaitThat(callable $holds, string $what): void
    {
        $outcome = attempt(fn () => eventually(function () use ($holds) {
            foreach ($this->processes as $process) {
                $process->isRunning() || throw new \RuntimeException('A client has ended: ' . self::output($process));
            }
            return $holds();
        }, 120));
        if ($outcome instanceof \Throwable) {
            throw new \AssertionError("While waiting for $what: {$outcome->getMessage()}\n" . $this->log());
        }
    }

    public function stop(): void
    {
        $this->tally->add('stop');
        foreach ($this->processes as $process) {
            same([self::output($process), $process->wait()], ['', 0], 'a client');
        }
        $this->processes = [];
    }

    /** What those that ran `teller.php` were told, by token. */
    public function outcomes(): array
    {
        $parse = fn (string $file) => parse_ini_file($file, false, INI_SCANNER_RAW);
        return array_merge(...array_map($parse, glob("{$this->tally->folder}/outcomes-*")));
    }

    /** The clients' error log. */
    public function log(): string
    {
        return (string) @file_get_contents("{$this->tally->folder}/log");
    }

    private static function output(Process $process): string
    {
        return trim(implode("\n", array_map(fn () => $process->readLine(), range(1, 20))));
    }
}
