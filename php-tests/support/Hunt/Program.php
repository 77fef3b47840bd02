<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

/** The steps of several borrowers. */
final class Program
{
    private const TIMEOUT = 'TimeoutException';

    /** @param list<Step> $steps */
    public function __construct(
        public readonly array $options,
        public readonly bool $usesTakeover,
        /** Whether its DSN names one. */
        public readonly bool $hasDatabase,
        public readonly array $steps,
    ) {
    }

    public function withSteps(array $steps): self
    {
        return new self($this->options, $this->usesTakeover, $this->hasDatabase, array_values($steps));
    }

    /** All that each step shows. */
    public function run(Borrowers $borrowers): array
    {
        return array_map($borrowers->take(...), $this->steps);
    }

    /**
     * For multiplexed borrowers on one connection: runs the steps in their order as far as pins allow.
     * Gives the program as it has run, and all that each of its steps has shown.
     *
     * @param callable(int): bool $isPinned whether that borrower's pool has its connection in use
     */
    public function runAsPinsAllow(Borrowers $borrowers, callable $isPinned): array
    {
        [$left, $done, $seen, $holder] = [$this->steps, [], [], null];
        while ($left) {
            $step = reset($left);
            // One of the holder's own pool may try, which shows that a timeout changes nothing.
            // The takeover's pools would wait.
            $mayTry = $this->usesTakeover ? $holder === $step->who : $isPinned($step->who);
            $shown = $holder === null || $mayTry ? $borrowers->take($step) : self::TIMEOUT;
            if (str_contains($shown, self::TIMEOUT) && $holder !== null) {
                $own = array_filter($left, fn (Step $it) => $it->who === $holder);
                $shown = $borrowers->take($step = reset($own) ?: (new Step(Step::FREE))->by($holder));
            } elseif (str_contains($shown, self::TIMEOUT)) {
                continue;
            }
            // The documented error. What follows would differ. A lone ROW_COUNT() must never get it.
            if (preg_match('/asks for (?!the row count).* Under multiplex it may have run/', $shown)) {
                $left = array_filter($left, fn (Step $it) => $it->who !== $step->who);
                $shown = $borrowers->take($step = (new Step(Step::FREE))->by($step->who));
            }
            [$left, $done[], $seen[]] = [array_filter($left, fn (Step $it) => $it !== $step), $step, $shown];
            if ($holder === null || $holder === $step->who) {
                $holder = $isPinned($step->who) ? $step->who : null;
            }
        }
        return [$this->withSteps($done), $seen];
    }
}
