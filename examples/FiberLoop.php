<?php

declare(strict_types=1);

namespace RustPool\Examples;

use Fiber;
use RustPool\Scheduler;
use SplQueue;

/** The smallest event loop that RustPool can work with. */
final class FiberLoop implements Scheduler
{
    /** @var SplQueue<Fiber> */
    private SplQueue $ready;

    /** @var array{?Fiber, resource, float}|null who polls what, until when */
    private ?array $polling = null;

    public function __construct()
    {
        $this->ready = new SplQueue();
    }

    public function spawn(callable $work): void
    {
        $this->ready->enqueue(new Fiber($work));
    }

    public function run(): void
    {
        while (!$this->ready->isEmpty() || $this->polling !== null) {
            $fiber = $this->ready->isEmpty() ? $this->awaitStream() : $this->ready->dequeue();
            $fiber?->isStarted() ? $fiber->resume() : $fiber?->start();
        }
    }

    public function current(): ?object
    {
        return Fiber::getCurrent();
    }

    public function suspend(): void
    {
        Fiber::suspend();
    }

    public function resume(object $coroutine): void
    {
        assert($coroutine instanceof Fiber);
        $this->ready->enqueue($coroutine);
    }

    public function poll(mixed $stream, ?float $timeout): void
    {
        $this->polling = [Fiber::getCurrent(), $stream, microtime(true) + ($timeout ?? 3600.0)];
        try {
            Fiber::suspend();
        } finally {
            $this->polling = null;
        }
    }

    private function awaitStream(): ?Fiber
    {
        assert($this->polling !== null);
        [$fiber, $stream, $deadline] = $this->polling;
        [$read, $none] = [[$stream], null];
        stream_select($read, $none, $none, 0, (int) (max(0.0, $deadline - microtime(true)) * 1e6));
        return $fiber;
    }
}
