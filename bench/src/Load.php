<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, Fpm, WebServer};

/** Workers or threads, each with one request in flight. Any failure ends the benchmark. */
final class Load
{
    /** A query, 50 ms elsewhere, and two queries. */
    public const SLOW = ['pause' => 50000, 'after' => 2];
    public const BRIEF = ['pause' => 0, 'after' => 0];

    /** By the server's count. */
    public int $logins = 0;

    private int $workers;

    /**
     * @param array<string, int|string> $query
     * @param string $expected a regular expression for a right response
     * @param list<array<string, string>> $visitors what is added to each worker's `$_SERVER`
     */
    public function __construct(
        private Account $account,
        public readonly WebServer $fpm,
        private string $script,
        private array $query,
        private string $expected,
        private array $visitors = [],
    ) {
        $this->workers = $fpm->capacity();
    }

    /**
     * New workers that run `scripts/sharing.php`.
     *
     * @param array<string, int> $work
     * @param array<int|string, mixed> $options
     */
    public static function of(Account $account, int $workers, array $work, array $options, ?string $dsn = null): self
    {
        $fpm = new Fpm($workers, ['DSN' => $dsn ?? $account->dsn()], ini: ['rustpool.shared_dir' => temp_dir()]);
        $query = $work + ['options' => json_encode($options)];
        return new self($account, $fpm, dirname(__DIR__) . '/scripts/sharing.php', $query, '/^ok$/D');
    }

    /**
     * @param array<string, self> $loads
     * @return array<string, Series>
     */
    public static function alternate(array $loads, int $requests, int $rounds, int $turns): array
    {
        $turn = static fn (self $load): callable => static fn (Series $series): float => $load->run($requests, $series);
        return Series::alternate(array_map($turn, $loads), $rounds, $turns);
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
        $query = $this->query;
        $next = static function () use (&$sent, $goesOn, $query): ?array {
            if (!$goesOn($sent)) {
                return null;
            }
            $sent++;
            return $query;
        };
        $done = function (?string $response, array $query, float $seconds) use ($series): void {
            preg_match($this->expected, (string) $response) || throw new \AssertionError("A wrong response: $response");
            $series->samples[] = $seconds;
        };
        $before = server_status($this->account->admin(), 'Connections');
        $this->fpm->load($this->script, $this->workers, $next, $done, $this->visitors);
        $this->logins += server_status($this->account->admin(), 'Connections') - $before;
        return $sent;
    }
}
