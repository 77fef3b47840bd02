<?php

declare(strict_types=1);

namespace RustPool\Bench;

use PDO;
use RustPool\Bench\Apps\WordPress;
use RustPool\Testing\{Account, Certificates, Process, Relay};

/** The rate under `host_max` and `multiplex`, against the rate with default options and no cap. */
final class CappedRates
{
    private const NATIVE = [PDO::ATTR_EMULATE_PREPARES => false];
    private const MULTIPLEXED = ['multiplex' => true] + self::NATIVE;

    public function __construct(private Account $account, private Report $report)
    {
    }

    public function elsewhere(): void
    {
        $this->compare('50 ms elsewhere', 100, 4, Load::SLOW, 3000);
    }

    public function tls(): void
    {
        $dsn = $this->account->dsn(host: 'localhost') . ';ssl_ca=' . Certificates::path('ca.pem');
        $this->compare('TLS, 50 ms elsewhere', 100, 4, Load::SLOW, 3000, $dsn);
    }

    public function computing(): void
    {
        $this->compare('10 queries, 0.5 ms of CPU after each', 50, 4, ['pause' => 0, 'after' => 9, 'cpu' => 500], 400);
    }

    public function link(): void
    {
        $relay = new Relay($this->account->server->port, 0.001);
        $this->compare('1 ms link, 50 ms elsewhere', 100, 8, Load::SLOW, 3000, $this->account->dsn($relay->port), true);
    }

    public function neighbours(): void
    {
        $start = static fn (): Process => new Process([PHP_BINARY, __DIR__ . '/../scripts/neighbour.php', '1']);
        $neighbours = array_map($start, range(1, 4));
        $this->compare('50 ms elsewhere, 4 busy processes', 100, 4, Load::SLOW, 2000, null, true);
        foreach ($neighbours as $neighbour) {
            same($neighbour->isRunning(), true, 'the neighbour has lasted');
        }
    }

    public function firstSecond(): void
    {
        $turn = fn (array $options): callable => fn (Series $series): float
            => 1 / Load::of($this->account, 100, Load::SLOW, $options)->runForASecond($series);
        $all = Series::alternate(['theirs' => $turn(self::NATIVE), 'ours' => $turn(self::shared(4))], 7, 1);
        $this->report->compare('100 new workers on 4, their first second', 'no cap', $all['theirs'], $all['ours']);
    }

    public function saturated(): void
    {
        $theirs = Load::of($this->account, 64, ['persistent' => 1] + Load::BRIEF, self::NATIVE);
        $ours = Load::of($this->account, 64, Load::BRIEF, self::shared(8));
        $this->duel('64 workers on 8, 1 query, saturated', ['persistent PDO' => $theirs], $ours, 6000);
    }

    public function wordPress(): void
    {
        $account = $this->account->server->account();
        $app = new WordPress(usesTls: true);
        $contenders = ['no cap' => ['takeover', []], 'ours' => ['multiplex', ['rustpool.host_max' => 4]]];
        [$sites, $loads] = [[], []];
        foreach ($contenders as $name => [$contender, $ini]) {
            $sites[$name] = $site = new Site($account, $contender, null, 50, $ini);
            $loads[$name] = $app->load($site);
        }
        $this->duel('WordPress, 50 workers on 4, TLS', ['no cap' => $loads['no cap']], $loads['ours'], 150, 23);
        $count = $sites['ours']->count(...);
        $this->report->note('Of ours, for `max_lifetime`', (string) $count('closed_total', 'reason="max_lifetime"'));
        $this->report->note('Hand-overs in a request', sprintf('%.1f', $count('hand_overs_total') / (150 * 24)));
    }

    /** @return array<int|string, mixed> */
    private static function shared(int $connections): array
    {
        return ['host_max' => $connections] + self::MULTIPLEXED;
    }

    /** @param array<string, int> $work */
    private function compare(
        string $label,
        int $workers,
        int $connections,
        array $work,
        int $requests,
        ?string $dsn = null,
        bool $withFloor = false,
    ): void {
        $theirs = Load::of($this->account, $workers, $work, self::NATIVE, $dsn);
        $ours = Load::of($this->account, $workers, $work, self::shared($connections), $dsn);
        $rivals = ['no cap' => $theirs];
        if ($withFloor) {
            // Each worker has its own connection, and only as many use one at a time.
            $turns = ['semaphore' => $connections, 'key' => random_int(1, 1 << 30)];
            $rivals['a semaphore'] = Load::of($this->account, $workers, $work + $turns, self::MULTIPLEXED, $dsn);
            register_shutdown_function(static fn (): bool => sem_remove(sem_get($turns['key'])));
        }
        $this->duel("$workers workers on $connections, $label", $rivals, $ours, $requests);
    }

    /** @param array<string, Load> $rivals */
    private function duel(string $label, array $rivals, Load $ours, int $requests, int $rounds = 11): void
    {
        $this->report->compareAll($label, Load::alternate($rivals + ['ours' => $ours], $requests, $rounds, 1));
        $this->report->note('Logins in all', "$ours->logins; " . key($rivals) . ' ' . current($rivals)->logins);
    }
}
