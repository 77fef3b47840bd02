<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use PDO;
use RustPool;
use RustPool\Testing\Account;

/** Runs generated programs under pdo_mysql with new connections, and under RustPool with one that is reused. */
final class Hunt
{
    private readonly PDO $admin;
    /** Two tenants with the same tables. */
    private readonly array $databases;
    /** A part of each pool's options, so that a change gives new connections. */
    private int $generation = 0;
    /** Whether the pools of the present program's borrowers hand their connection to each other. */
    private bool $handsOver = false;

    /** With `$isInterleaved`, the borrowers take turns under `multiplex`. */
    public function __construct(private readonly Account $account, private readonly bool $isInterleaved = false)
    {
        $this->admin = $account->admin();
        $this->databases = [$account->name, $account->addDatabase('other')];
        foreach ($this->databases as $database) {
            array_map($this->admin->exec(...), ["USE $database", ...Catalog::SCHEMA]);
        }
        ini_set('rustpool.max', '1');
        ini_set('rustpool.idle_pools', 'off');
    }

    /** A report of the first difference, if there is one. Connections live on from one program to the next. */
    public function search(int $firstSeed, int $count): ?string
    {
        for ($seed = $firstSeed; $seed < $firstSeed + $count; $seed++) {
            $generator = new Generator($seed, $this->databases);
            $this->handsOver = $this->isInterleaved && $seed % 3 === 0;
            $program = $this->isInterleaved ? $generator->interleaved() : $generator->program();
            if ($difference = $this->difference($program)) {
                return "Seed $seed, after those from $firstSeed on:\n" . $this->shortened($program, $difference);
            }
        }
        return null;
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
        $dsn = fn (int $tenant) => $this->account->dsn(database: $this->databases[$tenant]) . ';charset=utf8mb4';
        $open = fn (int $tenant) => new PDO($dsn($tenant), null, null, $program->options);
        ini_set('rustpool.timeout', (string) $timeout = 120 + $this->generation);
        $options = $program->options + $poolOptions + ['timeout' => $timeout];
        // Pools that differ in a timer are apart, as those of two workers are.
        $pool = fn (int $tenant, int $who) => new RustPool($dsn($tenant), 1, !$this->isInterleaved ? $options : [
            'multiplex' => true, 'timeout' => 0, 'max_lifetime' => 100 * $timeout + $who % 2 * (int) $this->handsOver,
            'host_max' => $this->handsOver ? 1 : null,
        ] + $options);
        $put = fn ($tenant, $who, $pdo) => $pool($tenant, $who)->put($pdo);
        $borrowers = $program->usesTakeover
            ? $this->borrowers(true, $open, null)
            : $this->borrowers(true, fn ($tenant, $who) => $pool($tenant, $who)->get(), $put);
        [$program, $ours] = $this->isInterleaved
            ? $program->runAsPinsAllow($borrowers, fn (int $who) => $pool(0, $who)->stats()['in_use'] > 0)
            : [$program, $program->run($borrowers)];
        $ours[] = $borrowers->finish($this->tables());
        $borrowers = $this->borrowers(false, $open, null);
        $theirs = [...$program->run($borrowers), $borrowers->finish($this->tables())];
        if (($index = array_key_first(array_diff_assoc($theirs, $ours))) === null) {
            return null;
        }
        $how = $program->usesTakeover ? 'the takeover' : ($this->handsOver ? 'two pools' : 'get()');
        return "// Through $how, with " . Step::export($program->options) . "\n"
            . implode("\n", array_slice([...$program->steps, '// the tables afterwards'], 0, $index + 1))
            . "\n  pdo_mysql: $theirs[$index]\n  rustpool:  $ours[$index]\n";
    }

    /** On tables that are as at the start. */
    private function borrowers(bool $isOurs, \Closure $open, ?\Closure $put): Borrowers
    {
        [$own, $other] = $this->databases;
        $this->admin->exec("USE $other; " . Catalog::ROWS . "; UPDATE t SET u = 7; USE $own; " . Catalog::ROWS);
        ini_set('rustpool.takeover', $isOurs ? '1' : '0');
        $get = function (int $tenant, int $who) use ($open, $isOurs) {
            $pdo = $open($tenant, $who);
            same(str_starts_with($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), 'rustpool'), $isOurs);
            return $pdo;
        };
        return new Borrowers($get, $put, fn () => $this->admin->exec('FLUSH TABLES ' . implode(',', $this->tables())));
    }

    private function tables(): array
    {
        [$own, $other] = $this->databases;
        return ["$own.t", "$own.a", "$own.noisy", "$other.t", "$other.a", "$other.noisy"];
    }
}
