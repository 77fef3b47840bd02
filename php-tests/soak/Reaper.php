<?php

declare(strict_types=1);

namespace RustPool\Soak;

use Random\Randomizer;
use RustPool\Testing\{Account, Fpm, Process};

/** Kills and stops FPM's workers at random, and watches that the server never sees more than the cap. */
final class Reaper
{
    /** How long a dead worker's connections may be seen. */
    private const BRIEFLY = 1.5;

    public array $killed = [];
    public int $looks = 0;
    private int $losses = 0;
    /** When each was killed. */
    private array $deaths = [];
    private array $stoppers = [];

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

    /** Whether a worker's death accounts for one more request with no response. */
    public function explainsLoss(): bool
    {
        return ++$this->losses <= count($this->killed);
    }

    public function checkCap(): void
    {
        $this->looks++;
        $this->deaths = array_filter($this->deaths, fn (float $at) => microtime(true) < $at + self::BRIEFLY);
        // A request has two connections at most. The list is not read in one instant, so it is read twice.
        $read = fn () => $this->account->connections(Account::NOT_CLOSING);
        $seen = array_intersect($read(), $read());
        same(count($seen) <= Teller::MAX + 2 * count($this->deaths), true, 'connections ' . json_encode($seen));
    }

    private function pick(): int
    {
        $workers = array_values(array_diff($this->fpm->workers(), $this->killed));
        return $workers[$this->dice->getInt(0, count($workers) - 1)];
    }
}
