<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A link on loopback that can be slow, fail, and tell which commands crossed it. */
final class Relay
{
    public readonly int $port;
    private Process $process;

    public function __construct(int $serverPort, float $roundTrip = 0)
    {
        $loop = RelayLoop::class;
        $this->process = new Process(Process::php("(new $loop($serverPort, $roundTrip))->run();"));
        $this->port = (int) $this->process->readLine();
    }

    /** Swallows all traffic, on new connections too, until `heal`. */
    public function goSilent(): void
    {
        $this->process->ask('silent');
    }

    /** Stops reading until `thaw`, so that a large send cannot finish. */
    public function freeze(): void
    {
        $this->process->signal(SIGSTOP);
    }

    public function thaw(): void
    {
        $this->process->signal(SIGCONT);
    }

    /** Connections that lost bytes stay silent. */
    public function heal(): void
    {
        $this->process->ask('heal');
    }

    /** Ends every connection with a TCP reset. */
    public function reset(): void
    {
        $this->process->ask('reset');
    }

    /** Passes half of the next reply, or `$most` bytes, then closes that connection. */
    public function cutNextReply(int $most = PHP_INT_MAX): void
    {
        $this->process->ask("cut $most");
    }

    /** New connections are told that the server has no session tracker, as many proxies say. */
    public function hideTracker(): void
    {
        $this->process->ask('hide');
    }

    /** Says that it is ProxySQL, and like it hangs up on a command that comes before the last one's reply. */
    public function playProxySql(): void
    {
        $this->process->ask('proxysql');
    }

    /** New connections go to this port, as after a name has moved. */
    public function pointAt(int $serverPort): void
    {
        $this->process->ask("point $serverPort");
    }

    /** In what clients send from now on. Both must have the same length. */
    public function replace(string $text, string $other): void
    {
        same(strlen($other), strlen($text));
        $this->process->ask('replace ' . json_encode([$text => $other]));
    }

    /** Like Vitess, answers OK to a reset and cleans nothing. */
    public function ignoreResets(): void
    {
        // COM_PING stands in for COM_RESET_CONNECTION, and gets the same reply.
        $this->replace("\1\0\0\0\x1f", "\1\0\0\0\x0e");
    }

    /** How often, since the last call, a client has sent something for the first time after a reply. */
    public function roundTrips(): int
    {
        return (int) $this->process->ask('trips');
    }

    /** The commands since the last call, such as "ping" or "query SELECT 1". */
    public function commands(): array
    {
        return $this->commandsAndTrips()[0];
    }

    /**
     * The same commands, and for each what `roundTrips` would have given just after it.
     *
     * @return array{list<string>, list<int>}
     */
    public function commandsAndTrips(): array
    {
        return json_decode($this->process->ask('commands'));
    }
}
