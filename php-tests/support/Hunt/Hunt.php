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

    public function __construct(private readonly Account $account)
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
            $program = (new Generator($seed, $this->databases))->program();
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
        $theirs = $this->run($program, false, $open, null);
        ini_set('rustpool.timeout', (string) $timeout = 120 + $this->generation);
        $options = $program->options + $poolOptions + ['timeout' => $timeout];
        $pool = fn (int $tenant) => new RustPool($dsn($tenant), 1, $options);
        $ours = $program->usesTakeover
            ? $this->run($program, true, $open, null)
            : $this->run($program, true, fn ($it) => $pool($it)->get(), fn ($it, $pdo) => $pool($it)->put($pdo));
        if (($index = array_key_first(array_diff_assoc($theirs, $ours))) === null) {
            return null;
        }
        $how = $program->usesTakeover ? 'the takeover' : 'get()';
        return "// Through $how, with " . Step::export($program->options) . "\n"
            . implode("\n", array_slice([...$program->steps, '// the tables afterwards'], 0, $index + 1))
            . "\n  pdo_mysql: $theirs[$index]\n  rustpool:  $ours[$index]\n";
    }

    private function run(Program $program, bool $isOurs, callable $open, ?callable $put): array
    {
        [$own, $other] = $this->databases;
        $this->admin->exec("USE $other; " . Catalog::ROWS . "; UPDATE t SET u = 7; USE $own; " . Catalog::ROWS);
        ini_set('rustpool.takeover', $isOurs ? '1' : '0');
        $get = function (int $tenant) use ($open, $isOurs) {
            $pdo = $open($tenant);
            same(str_starts_with($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), 'rustpool'), $isOurs);
            return $pdo;
        };
        $tables = ["$own.t", "$own.a", "$own.noisy", "$other.t", "$other.a", "$other.noisy"];
        return $program->run($get, $put, fn () => $this->admin->exec('FLUSH TABLES ' . implode(',', $tables)), $tables);
    }
}
