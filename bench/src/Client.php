<?php

declare(strict_types=1);

namespace RustPool\Bench;

use mysqli;
use PDO;
use RustPool;
use RustPool\Examples\FiberLoop;
use RustPool\Testing\{Account, Process};

/** The workloads that measure the client's own costs, on the command line. */
final class Client
{
    public function __construct(private Account $account, private Report $report)
    {
    }

    public function swoole(): void
    {
        if (!getenv('SWOOLE')) {
            $this->report->note('Swoole', 'not run: set SWOOLE to the path of swoole.so');
            return;
        }
        $command = [PHP_BINARY, '-dextension=' . getenv('SWOOLE'), __DIR__ . '/../scripts/swoole.php'];
        /** @var array<string, Series> $all */
        $all = unserialize(Process::output($command, ['DSN' => $this->account->dsn()]));
        $rivals = [
            'default' => ['', 'channel', 'a channel with SELECT 1'],
            'lean' => [", native, 'auto', ping off", 'pdopool', "Swoole's PDOPool"],
        ];
        foreach ($rivals as $ours => [$options, $name, $label]) {
            $mode = $all["$name native"]->median() < $all["$name emulated"]->median() ? 'native' : 'emulated';
            $this->report->compare(
                "16 Swoole coroutines$options",
                "$label, $mode",
                $all["$name $mode"],
                $all["ours $ours"],
            );
        }
        $this->report->note('Floor, 16 Swoole coroutines', Report::time($all['floor']->median()));
    }

    public function fetch(): void
    {
        foreach (['emulated' => true, 'native' => false] as $mode => $emulate) {
            $options = [PDO::ATTR_EMULATE_PREPARES => $emulate];
            $theirs = new PDO($this->account->dsn(), null, null, $options);
            $ours = $this->account->pool(1, $options)->get();
            $all = Series::alternate(
                [
                    'theirs' => static fn (): float => self::fetchCpu($theirs, 10000),
                    'ours' => static fn (): float => self::fetchCpu($ours, 10000),
                ],
                11,
                10,
            );
            $this->report->compare(
                "Client CPU, fetchAll of 10,000 rows, $mode",
                'pdo_mysql',
                $all['theirs'],
                $all['ours'],
            );
        }
    }

    public function mysqliFetch(): void
    {
        $login = ['127.0.0.1', $this->account->name, Account::PASSWORD, $this->account->name];
        $links = [];
        foreach (['theirs' => '0', 'ours' => '1'] as $who => $takeover) {
            ini_set('rustpool.takeover', $takeover);
            $links[$who] = new mysqli(...$login, port: $this->account->server->port);
            same(is_pooled($links[$who]), $who === 'ours');
        }
        ini_restore('rustpool.takeover');
        $sql = 'SELECT * FROM users WHERE id <= 10000';
        $ways = [
            'fetch_all' => static fn (mysqli $link): array => $link->query($sql)->fetch_all(MYSQLI_ASSOC),
            'prepared' => static fn (mysqli $link): array => $link->execute_query($sql)->fetch_all(MYSQLI_ASSOC),
            'unbuffered, row by row' => static function (mysqli $link) use ($sql): array {
                $result = $link->query($sql, MYSQLI_USE_RESULT);
                for ($rows = []; $row = $result->fetch_assoc();) {
                    $rows[] = $row;
                }
                return $rows;
            },
        ];
        foreach ($ways as $way => $fetch) {
            $turn = static fn (mysqli $link): callable
                => static fn (): float => self::cpuOf(static fn (): array => $fetch($link), 10000);
            $all = Series::alternate(array_map($turn, $links), 11, 10);
            $label = "Client CPU, 10,000 rows in mysqli, $way";
            $this->report->compare($label, 'stock mysqli', $all['theirs'], $all['ours']);
        }
    }

    public function overhead(): void
    {
        $dsn = $this->account->dsn();
        $cycle = static fn (): float => Series::time(static function () use ($dsn): void {
            for ($count = 0; $count < 10000; $count++) {
                $pool = new RustPool($dsn, 10, ['reset' => 'auto', 'ping_on_return' => false]);
                $pool->put($pool->get());
            }
        }) / 10000;
        $this->report->note(
            "Constructor, get and put, 'auto', ping off",
            Report::time(Series::alternate(['it' => $cycle], 11, 1)['it']->median()),
        );

        $cases = [
            'idle' => 'an idle connection',
            'emulated' => '100,000 buffered rows, emulated',
            'native' => '100,000 buffered rows, native',
        ];
        foreach ($cases as $what => $label) {
            $measure = static fn (string $who): float => (float) Process::output([
                PHP_BINARY,
                __DIR__ . '/../scripts/memory.php',
                $who,
                $what,
            ], ['DSN' => $dsn]);
            $this->report->note(
                "Memory for $label",
                sprintf('%d KiB; pdo_mysql %d KiB', $measure('ours'), $measure('theirs')),
            );
        }
    }

    public function growth(): void
    {
        require_once __DIR__ . '/../../examples/FiberLoop.php';
        $pdo = $this->account->pool(1, [PDO::ATTR_EMULATE_PREPARES => false])->get();
        $theirs = new PDO($this->account->dsn(), null, null, [PDO::ATTR_EMULATE_PREPARES => false]);
        $pool = $this->account->pool(8, ['timeout' => INF]);
        $waiters = static function (int $count) use ($pool): float {
            RustPool::setScheduler($loop = new FiberLoop());
            array_map($loop->spawn(...), array_fill(0, $count, static fn (): int => $pool->with(id(...))));
            return Series::time($loop->run(...));
        };
        $dsn = $this->account->dsn();
        $pools = static fn (int $count): float => (float) Process::output([
            PHP_BINARY,
            __DIR__ . '/../scripts/pools.php',
            "$count",
        ], ['DSN' => $dsn]);
        $pipeline = static function (int $count) use ($pdo): float {
            $read = static fn (int $id): array => ['SELECT * FROM users WHERE id = ?', [$id]];
            $queries = array_map($read, range(1, $count));
            return Series::time(static fn () => same($pdo->pipeline($queries)[$count - 1]->fetchColumn(), $count));
        };
        $statements = static fn (int $count): float => Series::time(static function () use ($pdo, $count): void {
            $read = static fn (int $id): \PDOStatement => run($pdo, 'SELECT * FROM users WHERE id = ?', [$id]);
            same(array_map($read, range(1, $count))[$count - 1]->fetchColumn(), $count);
        });
        $workloads = [
            'rows' => [10000, static fn (int $count): float => self::fetchCpu($pdo, $count)],
            'rows in pdo_mysql' => [10000, static fn (int $count): float => self::fetchCpu($theirs, $count)],
            'statements in a pipeline' => [2000, $pipeline],
            'live native statements' => [1500, $statements],
            'waiters' => [1000, $waiters],
            'pools' => [100, $pools],
        ];
        foreach ($workloads as $what => [$few, $run]) {
            $all = Series::alternate(
                ['few' => static fn (): float => $run($few), 'many' => static fn (): float => $run($few * 10)],
                9,
                1,
            );
            [$small, $large] = [$all['few']->median(), $all['many']->median()];
            $figure = sprintf('%s to %s, %.1f times', Report::time($small), Report::time($large), $large / $small);
            $this->report->note(
                sprintf('From %s to %s %s', number_format($few), number_format($few * 10), $what),
                $figure,
            );
        }
        RustPool::setScheduler(null);
    }

    private static function fetchCpu(PDO $pdo, int $rows): float
    {
        $sql = 'SELECT * FROM users WHERE id <= ?';
        return self::cpuOf(static fn (): array => run($pdo, $sql, [$rows])->fetchAll(PDO::FETCH_ASSOC), $rows);
    }

    /** `$fetch` gives the first `$rows` users. */
    private static function cpuOf(callable $fetch, int $rows): float
    {
        $cpu = static function (): float {
            $usage = (array) getrusage();
            return (
                $usage['ru_utime.tv_sec']
                + $usage['ru_stime.tv_sec']
                + (($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6)
            );
        };
        $start = $cpu();
        $all = $fetch();
        $took = $cpu() - $start;
        same([count($all), $all[$rows - 1]['name']], [$rows, "user $rows"]);
        return $took;
    }
}
