<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use PDO;
use RustPool;
use RustPool\Testing\Account;

/** Runs generated programs under the stock drivers with new connections, and under RustPool with one that is reused. */
final class Hunt
{
    /** Of pdo_mysql, so that no pool sees its statements. */
    private readonly PDO $admin;
    /** Two tenants with the same tables. */
    private readonly array $databases;
    /** A part of each pool's options, so that a change gives new connections. */
    private int $generation = 0;
    /** Whether the pools of the present program's borrowers hand their connection to each other. */
    private bool $handsOver = false;
    /** The tables as each program finds them. */
    private readonly string $initialRows;
    private readonly array $options;

    /** `$options` are added to those of the kind. */
    public function __construct(private readonly Account $account, private readonly Kind $kind, array $options = [])
    {
        $this->options = $options + $kind->options();
        $this->databases = [$account->name, $account->addDatabase('other')];
        ini_set('rustpool.takeover', '0');
        $this->admin = new PDO("mysql:unix_socket={$account->server->socket()};charset=utf8mb4", 'root');
        foreach ($this->databases as $database) {
            array_map($this->admin->exec(...), ["USE $database", ...Catalog::SCHEMA]);
        }
        $this->restoreRows();
        $this->initialRows = $this->rows();
        ini_set('rustpool.max', '1');
        ini_set('rustpool.idle_pools', 'off');
        // As for stock, the locks of a connection that is closed for its age would last a moment longer.
        ini_set('rustpool.max_lifetime', '86400');
        ini_set('rustpool.name', $account->name);
        foreach ($this->options as $name => $value) {
            ini_set("rustpool.$name", $value);
        }
    }

    /** A report of the first difference, if there is one. */
    public function search(int $firstSeed, int $count): ?string
    {
        [$seed, $program, $difference] = $this->firstDifference($firstSeed, $count);
        $report = $program ? $this->shortened($program, $difference) : null;
        return $report ? "Seed $seed, after those from $firstSeed on:\n$report" : null;
    }

    public function firstDifferingSeed(int $firstSeed, int $count): ?int
    {
        return $this->firstDifference($firstSeed, $count)[0];
    }

    /** Its seed, program and description. Connections live on from one program to the next. */
    private function firstDifference(int $firstSeed, int $count): array
    {
        for ($seed = $firstSeed; $seed < $firstSeed + $count; $seed++) {
            $generator = new Generator($seed, $this->databases, $this->kind);
            $this->handsOver = $this->kind === Kind::Interleaved && $seed % 3 === 0;
            $program = $this->kind->isInterleaved() ? $generator->interleaved() : $generator->program();
            if ($difference = $this->difference($program)) {
                return [$seed, $program, $difference];
            }
        }
        return [null, null, null];
    }

    private function shortened(Program $program, string $difference): string
    {
        if (!$this->differenceWhenNew($program)) {
            return "It differs only on a connection that earlier programs have used.\n$difference";
        }
        do {
            $length = count($program->steps);
            foreach (range($length - 1, 0) as $index) {
                $shorter = $program->withSteps(array_diff_key($program->steps, [$index => true]));
                if ($found = $this->differenceWhenNew($shorter)) {
                    [$program, $difference] = [$shorter, $found];
                }
            }
        } while (count($program->steps) < $length && $program->steps);
        return $difference;
    }

    private function differenceWhenNew(Program $program): ?string
    {
        $this->generation++;
        ini_set('rustpool.idle_timeout', '0.2');
        return $this->difference($program, ['idle_timeout' => 0.2]);
    }

    private function difference(Program $program, array $poolOptions = []): ?string
    {
        $isInterleaved = $this->kind->isInterleaved();
        // The socket is cheaper than TCP, and leaves no ports in TIME_WAIT.
        $dsn = fn (int $tenant) => "mysql:unix_socket={$this->account->server->socket()};charset=utf8mb4;"
            . ($program->hasDatabase ? "dbname={$this->databases[$tenant]};" : '')
            . "user={$this->account->name};password=" . Account::PASSWORD;
        $open = fn (int $tenant) => new PDO($dsn($tenant), null, null, $program->options);
        ini_set('rustpool.timeout', (string) $timeout = 120 + $this->generation);
        $options = $program->options + $poolOptions + $this->options + ['timeout' => $timeout];
        // Pools that differ in a timer are apart, as those of two workers are.
        $pool = fn (int $tenant, int $who) => new RustPool($dsn($tenant), 1, !$isInterleaved ? $options : [
            'timeout' => 0, 'max_lifetime' => 100 * $timeout + $who % 2 * (int) $this->handsOver,
            'host_max' => $this->handsOver ? 1 : null,
        ] + $options);
        $put = fn ($tenant, $who, $pdo) => $pool($tenant, $who)->put($pdo);
        $borrowers = $program->usesTakeover
            ? $this->borrowers($program, true, $open, null)
            : $this->borrowers($program, true, fn ($tenant, $who) => $pool($tenant, $who)->get(), $put);
        $isPinned = $program->usesTakeover
            ? fn () => in_array(['in_use'], listed($this->account->name, 'state'))
            : fn (int $who) => $pool(0, $who)->stats()['in_use'] > 0;
        [$program, $ours] = $isInterleaved
            ? $program->runAsPinsAllow($borrowers, $isPinned)
            : [$program, $program->run($borrowers)];
        $borrowers->end();
        $borrowers->awaitPool();
        $ours[] = $this->takeRows();
        $borrowers = $this->borrowers($program, false, $open, null);
        $theirs = $program->run($borrowers);
        $borrowers->end();
        $theirs[] = $this->takeRows();
        if (($index = array_key_first(array_diff_assoc($theirs, $ours))) === null) {
            return null;
        }
        [$theirs, $ours] = array_map(self::oneLine(...), [$theirs[$index], $ours[$index]]);
        $how = $program->usesTakeover ? 'the takeover' : ($this->handsOver ? 'two pools' : 'get()');
        $how .= $program->hasDatabase ? '' : ' and no database';
        return "// Through $how, with " . Step::export($program->options) . "\n"
            . implode("\n", array_slice([...$program->steps, '// the tables afterwards'], 0, $index + 1))
            . "\n  stock:    $theirs\n  rustpool: $ours\n";
    }

    private static function oneLine(string $exported): string
    {
        $short = ['/,?\n *\)/' => ']', '/(\n *)?array \(/' => '[', '/,\n/' => ", \n", '/\n *(\d+ => )?/' => ''];
        return preg_replace(array_keys($short), $short, $exported);
    }

    private function borrowers(Program $program, bool $isOurs, \Closure $open, ?\Closure $put): Borrowers
    {
        ini_set('rustpool.takeover', $isOurs ? '1' : '0');
        $get = function (int $tenant, int $who) use ($open, $isOurs) {
            $pdo = $open($tenant, $who);
            same(is_pooled($pdo), $isOurs);
            return $pdo;
        };
        $flush = fn () => $this->admin->exec('FLUSH TABLES ' . implode(',', $this->tables()));
        $databases = $program->hasDatabase ? $this->databases : [null, null];
        $mysqli = new MysqliCalls($this->account, $databases, $program->options, $isOurs);
        // After change_user() there may be two connections, and a return is no more waited for than a close.
        $awaitLocks = fn () => $isOurs && $this->kind->hasMysqli() && eventually($this->areLocksFree(...));
        return new Borrowers($get, $put, $flush, $awaitLocks, $mysqli);
    }

    private function areLocksFree(): bool
    {
        $name = $this->databases[0];
        return (bool) one($this->admin, "SELECT IS_FREE_LOCK('$name') AND IS_FREE_LOCK('{$name}2')");
    }

    /** Gives the tables as text, and leaves them as at the start. */
    private function takeRows(): string
    {
        $rows = $this->rows();
        $rows === $this->initialRows || $this->restoreRows();
        return $rows;
    }

    private function rows(): string
    {
        $results = $this->admin->query('SELECT * FROM ' . implode('; SELECT * FROM ', $this->tables()));
        do {
            $rows[] = $results->fetchAll(PDO::FETCH_NUM);
        } while ($results->nextRowset());
        return var_export($rows, true);
    }

    private function restoreRows(): void
    {
        [$own, $other] = $this->databases;
        $this->admin->exec("USE $other; " . Catalog::ROWS . "; UPDATE t SET u = 7; USE $own; " . Catalog::ROWS);
    }

    private function tables(): array
    {
        $within = fn (string $database) => preg_replace('/^/', "$database.", Catalog::TABLES);
        return array_merge(...array_map($within, $this->databases));
    }
}
