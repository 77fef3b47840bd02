<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, Fpm, Process, Relay, Replication, Server};

/** An unchanged application under the takeover, with a replica and without, while another client writes. */
final class Replicas
{
    private const READ_SECONDS = 0.02;
    private const READS = 5;
    private const REQUESTS = 40;

    private Replication $set;
    private Account $account;

    public function __construct(private Report $report)
    {
    }

    public function all(): void
    {
        $this->set = new Replication();
        $this->account = $this->set->account();
        $this->account->admin()->exec('CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(40))');
        $this->account->admin()->exec('INSERT INTO orders ' . numbers(300000, "n + 1, CONCAT('order ', n)"));
        $this->set->catchUp();
        $rows = $this->rowsOfSlowRead();
        $writer = $this->startWriter();
        foreach (['PDO', 'mysqli'] as $driver) {
            $slow = ['driver' => $driver, 'reads' => self::READS, 'rows' => $rows];
            $this->countWork("$driver, reads of 20 ms", $slow);
            $this->compareTimes("$driver, 5 reads of 20 ms", $slow, 5);
            $this->compareTimes("$driver, 10 short reads", ['reads' => 10, 'rows' => 1] + $slow, 200);
        }
        $writer->isRunning() || throw new \AssertionError('The writer has ended: ' . $writer->readLine());
        unset($this->set, $this->account);
    }

    private function rowsOfSlowRead(): int
    {
        $admin = $this->account->admin();
        $read = static fn (): mixed => one($admin, 'SELECT SUM(id), MAX(MD5(note)) FROM orders WHERE id <= 50000');
        $times = array_map(static fn (): float => Series::time($read), range(1, 21));
        return (int) (50000 * self::READ_SECONDS / Series::quantile($times, 0.5));
    }

    /** About 100 commits a second, as root, so that they are not counted as the application's. */
    private function startWriter(): Process
    {
        $code = '$pdo = RustPool\Testing\Server::shared()->admin();
            while ($pdo->exec("UPDATE " . getenv("TABLE") . " SET note = RAND() WHERE id = 1") !== false) {
                usleep(10000);
            }';
        $server = "{$this->set->primary->port} {$this->set->primary->dir}";
        $env = ['RUSTPOOL_SERVER' => $server, 'TABLE' => "{$this->account->name}.orders"];
        return new Process(Process::php($code), null, $env);
    }

    /**
     * Time by the servers' own logs, and round trips by relays. A new worker has to find out first what is slow.
     *
     * @param array<string, int|string> $query
     */
    private function countWork(string $workload, array $query): void
    {
        $servers = [$this->set->primary, $this->set->replica];
        [$toPrimary, $toReplica] = array_map(static fn (Server $server): Relay => new Relay($server->port), $servers);
        [$seconds, $trips] = [[], []];
        foreach (['without' => null, 'with' => $toReplica->port] as $name => $replicaPort) {
            array_map(self::startLog(...), $servers);
            $load = $this->load($query, $toPrimary->port, $replicaPort);
            $load->run(self::REQUESTS, new Series());
            $seconds[$name] = array_map($this->endLog(...), $servers);
            array_map(static fn (Relay $relay): int => $relay->roundTrips(), [$toPrimary, $toReplica]);
            $load->run(self::REQUESTS, new Series());
            $trips[$name] = $toPrimary->roundTrips() + $toReplica->roundTrips();
        }
        $reads = self::REQUESTS * self::READS;
        $this->report->note("$workload, the primary's time for each", sprintf(
            '%s without replicas, %s with one: %.1f%% moved off it; the replica takes %s',
            Report::time($seconds['without'][0] / $reads),
            Report::time($seconds['with'][0] / $reads),
            100 * (1 - $seconds['with'][0] / $seconds['without'][0]),
            Report::time($seconds['with'][1] / $reads),
        ));
        $this->report->note("$workload, round trips for each", sprintf(
            '%.2f without replicas, %.2f with one',
            $trips['without'] / $reads,
            $trips['with'] / $reads,
        ));
    }

    /** @param array<string, int|string> $query */
    private function compareTimes(string $workload, array $query, int $turns): void
    {
        $loads = [
            'no replicas' => $this->load($query, $this->set->primary->port, null),
            'ours' => $this->load($query, $this->set->primary->port, $this->set->replica->port),
        ];
        $this->report->compareAll("A replica, $workload", Load::alternate($loads, 1, 11, $turns));
    }

    /** @param array<string, int|string> $query */
    private function load(array $query, int $port, ?int $replicaPort): Load
    {
        $ini = ['rustpool.takeover' => 1];
        if ($replicaPort !== null) {
            $ini['rustpool.replicas'] = "127.0.0.1:$replicaPort";
        }
        $fpm = new Fpm(1, ['LOGIN' => "$port {$this->account->name} " . Account::PASSWORD], ini: $ini);
        return new Load($this->account, $fpm, dirname(__DIR__) . '/scripts/report.php', $query, '/^ok$/D');
    }

    private static function startLog(Server $server): void
    {
        $server->admin()->exec("SET sql_log_bin = 0; TRUNCATE mysql.slow_log;
            SET GLOBAL log_output = 'TABLE', GLOBAL long_query_time = 0, GLOBAL slow_query_log = 1");
    }

    /** Gives the seconds of the account's statements, the pool's own among them. */
    private function endLog(Server $server): float
    {
        $server->admin()->exec('SET GLOBAL slow_query_log = 0');
        return (float) one($server->admin(), "SELECT SUM(SECOND(query_time) + MICROSECOND(query_time) / 1e6)
            FROM mysql.slow_log WHERE user_host LIKE '{$this->account->name}%'");
    }
}
