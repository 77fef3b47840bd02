<?php

declare(strict_types=1);

namespace RustPool\Soak;

use Random\Randomizer;
use RustPool\Testing\{Account, Fpm, Process};

/** Kills and stops FPM's workers and cleans their folder at random, and watches that the server sees no more than the cap. */
final class Reaper
{
    /** How long a dead worker's connections may be seen. */
    private const BRIEFLY = 1.5;
    /** How long there may be two caps, if a worker is stopped too. */
    private const AFTER_CLEANING = 3;

    public array $killed = [];
    public int $looks = 0;
    private int $losses = 0;
    /** When each was killed. */
    private array $deaths = [];
    private array $stoppers = [];
    private array $cleanings = [];

    public function __construct(private Fpm $fpm, private Account $account, private Randomizer $dice)
    {
    }

    public function kill(): void
    {
        posix_kill($this->killed[] = $this->pick(), SIGKILL);
        $this->deaths[] = microtime(true);
    }

    /** Another process wakes it, as this one may be waiting for its response. */
    public function stop(): void
    {
        posix_kill($pid = $this->pick(), SIGSTOP);
        $code = sprintf('usleep(%d); posix_kill(%d, SIGCONT);', $this->dice->getInt(50000, 600000), $pid);
        $this->stoppers = array_filter($this->stoppers, fn (Process $stopper) => $stopper->isRunning());
        $this->stoppers[] = new Process(Process::php($code));
    }

    /** Removes the shared folder, or removes or empties some of its files. */
    public function clean(): void
    {
        $this->cleanings[] = microtime(true);
        $folder = sandbox() . '/rustpool-' . posix_geteuid();
        $isWhole = $this->dice->getInt(0, 1) === 0;
        foreach (glob("$folder/*") as $path) {
            match ($isWhole ? 0 : $this->dice->getInt(0, 4)) {
                0 => @unlink($path),
                1 => is_file($path) && ftruncate(fopen($path, 'r+'), 0),
                default => null,
            };
        }
        $isWhole && @rmdir($folder);
    }

    public function awaitOneCap(): void
    {
        becomes(fn () => count($this->account->connections(Account::NOT_CLOSING)) <= Teller::MAX, true);
    }

    /** Whether a worker's death accounts for one more request with no response. */
    public function explainsLoss(): bool
    {
        return ++$this->losses <= count($this->killed);
    }

    public function checkCap(): void
    {
        $this->looks++;
        $this->deaths = array_filter($this->deaths, fn (float $at) => microtime(true) < $at + self::BRIEFLY);
        $this->cleanings = array_filter($this->cleanings, fn ($at) => microtime(true) < $at + self::AFTER_CLEANING);
        // A request has two connections at most. The list is not read in one instant, so it is read twice.
        $read = fn () => $this->account->connections(Account::NOT_CLOSING);
        $seen = array_intersect($read(), $read());
        $most = Teller::MAX * (1 + count($this->cleanings)) + 2 * count($this->deaths);
        same(count($seen) <= $most, true, 'connections ' . json_encode($seen));
    }

    private function pick(): int
    {
        $workers = array_values(array_diff($this->fpm->workers(), $this->killed));
        return $workers[$this->dice->getInt(0, count($workers) - 1)];
    }
}
