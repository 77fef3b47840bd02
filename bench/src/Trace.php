<?php

declare(strict_types=1);

namespace RustPool\Bench;

/** What one warm request sent, as the relay and the server's general log saw it. */
final class Trace
{
    private const SETTING = '/^\s*(SET|USE)\b/i';

    /** @var list<string> */
    private array $commands;

    /** @var list<string> as the server ran them, because the relay shows no text for an execute */
    private array $statements;

    private int $roundTrips;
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
        [$this->commands, $this->roundTrips] = [$site->relay->commands(), $site->relay->roundTrips()];
        $log = 'FROM mysql.general_log WHERE thread_id != CONNECTION_ID() AND command_type';
        $this->statements = run($admin, "SELECT argument $log IN ('Query', 'Execute')")->fetchAll(\PDO::FETCH_COLUMN);
        $this->logins = (int) one($admin, "SELECT COUNT(*) $log = 'Connect'");
    }

    /** The shortest of five, because some requests also collect old sessions. */
    public static function typical(Site $site, callable $request): self
    {
        $traces = array_map(static fn (): self => new self($site, $request), range(1, 5));
        usort($traces, static fn (self $a, self $b): int => count($a->statements) <=> count($b->statements));
        return $traces[0];
    }

    /** @return list<string> the statements other than settings, in order and without their values */
    public function work(): array
    {
        $statements = preg_grep(self::SETTING, $this->statements, PREG_GREP_INVERT);
        return array_map(self::shape(...), array_values($statements));
    }

    /** @param list<string> $work the application's own statements */
    public function summary(array $work): string
    {
        $kinds = $this->kinds($work);
        $last = array_splice($kinds, max(array_keys($kinds, 'own statement')) + 1);
        // What follows the last statement is one flight that no request waits for. Closes get no reply, so the relay
        // counts a flight of only those in place of the next request's first.
        $roundTrips = $this->roundTrips - (array_diff($last, ['close']) ? 1 : 0);
        $summary = sprintf('%d commands in %d round trips: ', count($kinds), $roundTrips);
        $summary .= self::tally($kinds) . ($this->logins ? ', after a login' : '');
        return $summary . ($last ? '; not waited for: ' . self::tally($last) : '');
    }

    public function text(): string
    {
        $lines = static fn (array $all): string => implode("\n", preg_replace('/\s+/', ' ', $all));
        return "# At the relay\n{$lines($this->commands)}\n\n# At the server\n{$lines($this->statements)}\n";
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
            $isSetting = $name === 'execute' ? $isSetting : (bool) preg_match(self::SETTING, $sql);
            $kinds[] = match (true) {
                $name !== 'execute' && $name !== 'query' => $name,
                $isSetting => 'setting',
                $name === 'execute' || in_array(self::shape($sql), $work, true) => 'own statement',
                default => 'other query',
            };
            $isSetting = $isSetting && $name === 'prepare';
        }
        return $kinds;
    }

    private static function shape(string $sql): string
    {
        return trim(preg_replace(["/'(?:[^'\\\\]++|\\\\.)*+'|\b\d+\b/s", '/\s+/'], ['?', ' '], $sql));
    }

    /** @param list<string> $kinds */
    private static function tally(array $kinds): string
    {
        $counts = array_count_values($kinds);
        $item = static fn (string $kind, int $count): string => "$kind ×$count";
        return implode(', ', array_map($item, array_keys($counts), $counts));
    }
}
