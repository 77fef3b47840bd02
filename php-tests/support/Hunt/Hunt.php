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
    /** A part of each pool's name, so that a change gives new pools. */
    private int $generation = 0;

    public function __construct(private readonly Account $account)
    {
        $this->admin = $account->admin();
        array_map($this->admin->exec(...), Catalog::SCHEMA);
        ini_set('rustpool.max', '1');
        ini_set('rustpool.timeout', '120');
    }

    /** A report of the first difference, if there is one. Connections live on from one program to the next. */
    public function search(int $firstSeed, int $count): ?string
    {
        for ($seed = $firstSeed; $seed < $firstSeed + $count; $seed++) {
            $program = (new Generator($seed))->program();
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
        [$dsn, $name] = [$this->account->dsn() . ';charset=utf8mb4', "hunt $this->generation"];
        $open = fn () => new PDO($dsn, null, null, $program->options);
        $theirs = $this->run($program, false, $open, fn () => null);
        ini_set('rustpool.name', $name);
        $pool = new RustPool($dsn, 1, $program->options + $poolOptions + ['name' => $name, 'timeout' => 120]);
        $ours = $program->usesTakeover
            ? $this->run($program, true, $open, fn () => null)
            : $this->run($program, true, $pool->get(...), $pool->put(...));
        if (($index = array_key_first(array_diff_assoc($theirs, $ours))) === null) {
            return null;
        }
        $how = $program->usesTakeover ? 'the takeover' : 'get()';
        return "// Through $how, with " . Step::export($program->options) . "\n"
            . implode("\n", array_slice([...$program->steps, '// the tables afterwards'], 0, $index + 1))
            . "\n  pdo_mysql: $theirs[$index]\n  rustpool:  $ours[$index]\n";
    }

    private function run(Program $program, bool $isOurs, callable $open, callable $put): array
    {
        $this->admin->exec(Catalog::ROWS);
        ini_set('rustpool.takeover', $isOurs ? '1' : '0');
        $get = function () use ($open, $isOurs) {
            $pdo = $open();
            same(str_starts_with($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), 'rustpool'), $isOurs);
            return $pdo;
        };
        return $program->run($get, $put, fn () => $this->admin->exec('FLUSH TABLES t, a'));
    }
}
