<?php

declare(strict_types=1);

namespace RustPool\Bench;

use PDO;
use RustPool\Testing\{Account, Apache, Relay};

/** The workloads under Apache's event MPM, with 64 threads in one process. */
final class Threads
{
    private const COUNT = 64;
    private const NATIVE = [PDO::ATTR_EMULATE_PREPARES => false];

    public function __construct(private Account $account, private Report $report)
    {
    }

    public function all(): void
    {
        $this->oneQuery();
        $this->sharing();
    }

    private function oneQuery(): void
    {
        $contenders = ['new PDO' => 'new', 'persistent PDO' => 'persistent', 'ours' => 'pool'];
        $queries = array_map(self::query(...), $contenders);
        // With no reset and no ping, the query is all that is sent.
        $floors = ['an empty request' => self::query('empty'), 'the query alone' => self::query('bare')];
        $all = self::oneByOne($apache = $this->apache(), $queries + $floors, 200, 500);
        $this->report->compareAll('Apache, 1 query', array_diff_key($all, $floors));
        foreach (array_keys($floors) as $floor) {
            $this->report->note("Floor, Apache, $floor", Report::time($all[$floor]->median()));
        }
        $loads = array_map(fn (array $query): Load => $this->load($apache, self::script(), $query), $queries);
        $this->report->compareAll('Apache, 1 query, 64 threads on 10, saturated', Load::alternate($loads, 2000, 11, 3));
        $relay = new Relay($this->account->server->port, 0.001);
        $overLink = self::oneByOne($this->apache($relay->port), $queries, 64, 2000);
        $this->report->compareAll('Apache, 1 ms link, 1 query', $overLink);
    }

    private function sharing(): void
    {
        $load = function (int $max, array $options): Load {
            $query = Load::SLOW + ['max' => $max, 'options' => json_encode($options + self::NATIVE)];
            return $this->load($this->apache(), dirname(__DIR__) . '/scripts/sharing.php', $query);
        };
        $multiplex = ['multiplex' => true];
        $loads = [
            '64 connections' => $load(self::COUNT, []),
            '64 with multiplex' => $load(self::COUNT, $multiplex),
            'ours' => $load(4, $multiplex),
        ];
        $this->report->compareAll('Apache, 64 threads on 4, 50 ms elsewhere', Load::alternate($loads, 2560, 11, 1));
        $this->report->note('Logins in all', "{$loads['ours']->logins}; on 64, {$loads['64 connections']->logins}");
    }

    /** @param array<string, int|string> $query */
    private function load(Apache $apache, string $script, array $query): Load
    {
        return new Load($this->account, $apache, $script, $query, '/^ok$/D');
    }

    private function apache(?int $port = null): Apache
    {
        return new Apache(self::COUNT, ['DSN' => $this->account->dsn($port)]);
    }

    private static function script(): string
    {
        return dirname(__DIR__) . '/scripts/request.php';
    }

    /** @return array<string, int|string> */
    private static function query(string $contender): array
    {
        return ['as' => "$contender emulated", 'queries' => 1];
    }

    /**
     * One request at a time, each after a pause of so many microseconds.
     *
     * @param array<string, array<string, int|string>> $queries
     * @return array<string, Series>
     */
    private static function oneByOne(Apache $apache, array $queries, int $turns, int $pause): array
    {
        $client = $apache->keptConnection();
        $turn = static fn (array $query): callable => static function () use ($client, $query, $pause): float {
            usleep($pause);
            return Series::time(static fn () => same($client->request(self::script(), $query), 'ok'));
        };
        return Series::alternate(array_map($turn, $queries), 11, $turns);
    }
}
