<?php

declare(strict_types=1);

namespace RustPool\Bench;

/** What one warm request sent, as the relay and the server's general log saw it. */
final class Trace
{
    /** After the last statement, these begin what no request waits for: a hang-up, a cleanup or a check. */
    private const ENDINGS = ['quit', 'reset', 'ping'];

    /** @var list<string> */
    private array $commands;

    /** @var list<int> for each command, the number of its round trip */
    private array $trips;

    /** @var list<string> as the server ran them, because the relay shows no text for an execute */
    private array $statements;

    public readonly int $logins;

    public function __construct(Site $site, callable $request)
    {
        $admin = $site->account->admin();
        // Lets the last request's cleanup pass.
        usleep(20_000);
        $admin->exec("TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
        $site->relay->commands();
        $site->relay->roundTrips();
        $request();
        // Lets the last flight arrive.
        usleep(100_000);
        $admin->exec('SET GLOBAL general_log = 0');
        [$this->commands, $this->trips] = $site->relay->commandsAndTrips();
        $log = 'FROM mysql.general_log WHERE thread_id != CONNECTION_ID() AND command_type';
        $this->statements = run($admin, "SELECT argument $log IN ('Query', 'Execute')")->fetchAll(\PDO::FETCH_COLUMN);
        $this->logins = (int) one($admin, "SELECT COUNT(*) $log = 'Connect'");
    }

    /** The plainest of five, because some requests also collect old sessions or replace an old connection. */
    public static function typical(Site $site, callable $request): self
    {
        // The site has been idle while the others were traced, so its first request is not warm.
        new self($site, $request);
        $traces = array_map(static fn (): self => new self($site, $request), range(1, 5));
        $weight = static fn (self $trace): array => [count($trace->work()), $trace->logins];
        usort($traces, static fn (self $a, self $b): int => $weight($a) <=> $weight($b));
        return $traces[0];
    }

    /** @return list<string> the statements other than settings, in order and without their values */
    public function work(): array
    {
        $work = [];
        foreach ($this->statements as $sql) {
            if (!Sql::isSetting($sql, $work !== [])) {
                $work[] = Sql::shape($sql);
            }
        }
        return $work;
    }

    /**
     * Those that the request waited for. A login counts as one: the connect and the greeting are left out.
     *
     * @param list<string> $work the application's own statements
     */
    public function roundTrips(array $work): int
    {
        $kinds = $this->kinds($work);
        $last = self::countAwaited($kinds) - 1;
        // A close gets no reply, and may reach the relay together with the ending.
        while ($kinds[$last] === 'close') {
            $last--;
        }
        return $this->trips[$last];
    }

    /** @param list<string> $work the application's own statements */
    public function summary(array $work): string
    {
        $kinds = $this->kinds($work);
        $last = array_splice($kinds, self::countAwaited($kinds));
        $summary = sprintf('%d commands in %d round trips: ', count($kinds), $this->roundTrips($work));
        $summary .= self::tally($kinds) . ($this->logins ? ', after a login' : '');
        return $summary . ($last ? '; not waited for: ' . self::tally($last) : '');
    }

    public function text(): string
    {
        $lines = static fn (array $all): string => implode("\n", preg_replace('/\s+/', ' ', $all));
        $numbered = array_map(static fn (int $trip, string $sent) => "$trip $sent", $this->trips, $this->commands);
        return "# At the relay, by round trip\n{$lines($numbered)}\n\n# At the server\n{$lines($this->statements)}\n";
    }

    /**
     * @param list<string> $work
     * @return list<string> for each command
     */
    private function kinds(array $work): array
    {
        [$kinds, $isSetting] = [[], false];
        foreach ($this->commands as $command) {
            [$name, $sql] = explode(' ', $command, 2) + ['', ''];
            // A prepared setting is executed by the next command.
            if ($name !== 'execute') {
                $isSetting = Sql::isSetting($sql, in_array('own statement', $kinds, true));
            }
            $kinds[] = match (true) {
                $name !== 'execute' && $name !== 'query' => $name,
                $isSetting => 'setting',
                $name === 'execute' || in_array(Sql::shape($sql), $work, true) => 'own statement',
                default => 'other query',
            };
            $isSetting = $isSetting && $name === 'prepare';
        }
        return $kinds;
    }

    /**
     * How many commands come before the request's ending.
     *
     * @param list<string> $kinds
     */
    private static function countAwaited(array $kinds): int
    {
        $count = max(array_keys($kinds, 'own statement')) + 1;
        while ($count < count($kinds) && !in_array($kinds[$count], self::ENDINGS, true)) {
            $count++;
        }
        return $count;
    }

    /** @param list<string> $kinds */
    private static function tally(array $kinds): string
    {
        $counts = array_count_values($kinds);
        $item = static fn (string $kind, int $count): string => "$kind ×$count";
        return implode(', ', array_map($item, array_keys($counts), $counts));
    }
}
