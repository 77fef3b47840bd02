<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, Fpm};

/** New FPM workers that run `scripts/sharing.php`, each with one request in flight. Any failure ends the benchmark. */
final class Load
{
    /** A query, 50 ms elsewhere, and two queries. */
    public const SLOW = ['pause' => 50000, 'after' => 2];
    public const BRIEF = ['pause' => 0, 'after' => 0];

    public readonly Fpm $fpm;
    /** By the server's count. */
    public int $logins = 0;

    /**
     * @param array<string, int> $work
     * @param array<int|string, mixed> $options
     */
    public function __construct(
        private Account $account,
        private int $workers,
        private array $work,
        private array $options,
        ?string $dsn = null,
    ) {
        $env = ['DSN' => $dsn ?? $account->dsn()];
        $this->fpm = new Fpm($workers, $env, ini: ['rustpool.shared_dir' => temp_dir()]);
    }

    /** Gives the seconds per request. */
    public function run(int $requests, Series $series): float
    {
        $goesOn = static fn (int $sent): bool => $sent < $requests;
        return Series::time(fn (): int => $this->send($goesOn, $series)) / $requests;
    }

    /** How many requests are answered in the next second. */
    public function runForASecond(Series $series): int
    {
        $end = hrtime(true) + 1e9;
        // Those in flight at its end are answered too late.
        return $this->send(static fn (): bool => hrtime(true) < $end, $series) - $this->workers;
    }

    /** Gives the number of requests. */
    private function send(callable $goesOn, Series $series): int
    {
        $sent = 0;
        $query = $this->work + ['options' => json_encode($this->options)];
        $next = static function () use (&$sent, $goesOn, $query): ?array {
            if (!$goesOn($sent)) {
                return null;
            }
            $sent++;
            return $query;
        };
        $done = static function (?string $response, array $query, float $seconds) use ($series): void {
            same($response, 'ok');
            $series->samples[] = $seconds;
        };
        $before = server_status($this->account->admin(), 'Connections');
        $this->fpm->load(dirname(__DIR__) . '/scripts/sharing.php', $this->workers, $next, $done);
        $this->logins += server_status($this->account->admin(), 'Connections') - $before;
        return $sent;
    }
}
