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

    /**
     * Each case gets a new connection, and a function that opens more with other options or DSN.
     *
     * @param array $errors A part of the message, for each case that is meant to throw. Its name may start with a mode.
     */
    public function compare(array $cases, array $errors = []): void
    {
        foreach ($cases as $name => $case) {
            foreach (['emulated' => true, 'native' => false] as $mode => $emulate) {
                [$theirs, $thrown] = $this->observe($case, false, $emulate);
                [$ours] = $this->observe($case, true, $emulate);
                // A mistake in the case itself would throw alike on both sides.
                $meant = $errors["$mode $name"] ?? $errors[$name] ?? null;
                if ($meant === null ? $thrown !== null : !str_contains($thrown ?? '', $meant)) {
                    $this->mismatches[] = "$mode $name\n  meant to throw: $meant\n  pdo_mysql threw: $thrown";
                }
                if ($theirs !== $ours) {
                    $lines = array_diff_assoc(explode("\n", $theirs), explode("\n", $ours));
                    $this->mismatches[] = "$mode $name\n  pdo_mysql: "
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
        return self::describe(attempt($work));
    }

    /** All that the statements of a pipeline show. A PDO that has no such method runs them one by one. */
    public static function pipeline(PDO $pdo, array $queries): array
    {
        $show = fn (\PDOStatement $it) => [
            $it::class, $it->queryString, $it->errorInfo(), $it->rowCount(),
            array_map($it->getColumnMeta(...), range(0, $it->columnCount() - 1)), $it->fetchAll(), $it->fetch(),
        ];
        if ($pdo instanceof \RustPool\Connection) {
            return array_map($show, $pdo->pipeline($queries));
        }
        $needed = [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION, PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => true];
        $former = array_map($pdo->getAttribute(...), $names = array_keys($needed));
        array_map($pdo->setAttribute(...), $names, $needed);
        $shown = array_map(fn ($query) => attempt(fn () => $show(run($pdo, ...(array) $query))), $queries);
        array_map($pdo->setAttribute(...), $names, $former);
        return array_map(fn ($outcome) => $outcome instanceof \Throwable ? throw $outcome : $outcome, $shown);
    }

    private static function describe(mixed $outcome): mixed
    {
        if ($outcome instanceof \Error && !$outcome instanceof \TypeError && !$outcome instanceof \ValueError) {
            throw $outcome;
        }
        return $outcome instanceof \Throwable
            ? [$outcome::class, $outcome->getCode(), $outcome->getMessage(), $outcome->errorInfo ?? null]
            : $outcome;
    }

    private function observe(callable $case, bool $isOurs, bool $emulate): array
    {
        $this->account->admin()->exec($this->schema);
        $open = function (array $options = [], ?string $dsn = null) use ($isOurs, $emulate) {
            ini_set('rustpool.takeover', $isOurs ? '1' : '0');
            $options += [PDO::ATTR_EMULATE_PREPARES => $emulate];
            $pdo = new PDO($dsn ?? $this->account->dsn() . ';charset=utf8mb4', null, null, $options);
            same(is_pooled($pdo), $isOurs);
            return $pdo;
        };
        $warnings = [];
        set_error_handler(function (int $level, string $message) use (&$warnings) {
            error_reporting() & $level && $warnings[] = $message;
        });
        $outcome = attempt(fn () => $case($open(), $open));
        restore_error_handler();
        $thrown = $outcome instanceof \Throwable ? $outcome->getMessage() : null;
        return [var_export([self::describe($outcome), $warnings], true), $thrown];
    }
}
