<?php

declare(strict_types=1);

namespace RustPool\Testing;

use PDO;

/** Runs the same operations on a live pdo_mysql and on ours, and compares all that PHP can see. */
final class Differential
{
    private array $mismatches = [];

    public function __construct(public readonly Account $account, private string $schema = 'DO 0')
    {
    }

    /** Each case gets a new connection, and a function that opens more with other options or DSN. */
    public function compare(array $cases): void
    {
        foreach ($cases as $name => $case) {
            foreach ([true, false] as $emulate) {
                [$theirs, $ours] = [$this->observe($case, false, $emulate), $this->observe($case, true, $emulate)];
                if ($theirs !== $ours) {
                    $lines = array_diff_assoc(explode("\n", $theirs), explode("\n", $ours));
                    $this->mismatches[] = ($emulate ? 'emulated' : 'native') . " $name\n  pdo_mysql: "
                        . (count($lines) > 9 ? '' : implode(' ', $lines) . ' in ')
                        . substr(preg_replace('/\s+/', ' ', $theirs), 0, 600)
                        . "\n  rustpool: " . substr(preg_replace('/\s+/', ' ', $ours), 0, 600);
                }
            }
        }
        $this->mismatches && throw new \AssertionError("\n" . implode("\n", $this->mismatches));
    }

    /** The value, or all that there is to see of the exception. */
    public static function outcome(callable $work): mixed
    {
        $outcome = attempt($work);
        if ($outcome instanceof \Error && !$outcome instanceof \TypeError && !$outcome instanceof \ValueError) {
            throw $outcome;
        }
        return $outcome instanceof \Throwable
            ? [$outcome::class, $outcome->getCode(), $outcome->getMessage(), $outcome->errorInfo ?? null]
            : $outcome;
    }

    private function observe(callable $case, bool $isOurs, bool $emulate): string
    {
        $this->account->admin()->exec($this->schema);
        $open = function (array $options = [], ?string $dsn = null) use ($isOurs, $emulate) {
            ini_set('rustpool.takeover', $isOurs ? '1' : '0');
            $options += [PDO::ATTR_EMULATE_PREPARES => $emulate];
            $pdo = new PDO($dsn ?? $this->account->dsn() . ';charset=utf8mb4', null, null, $options);
            same(str_starts_with($pdo->getAttribute(PDO::ATTR_CLIENT_VERSION), 'rustpool'), $isOurs);
            return $pdo;
        };
        $warnings = [];
        set_error_handler(function (int $level, string $message) use (&$warnings) {
            error_reporting() & $level && $warnings[] = $message;
        });
        $outcome = self::outcome(fn () => $case($open(), $open));
        restore_error_handler();
        return var_export([$outcome, $warnings], true);
    }
}
