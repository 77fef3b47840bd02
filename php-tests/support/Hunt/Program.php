<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use PDO;
use PDOStatement;
use RustPool\Testing\Differential;

/** The steps of several borrowers, one after the other. */
final class Program
{
    /** @param list<Step> $steps */
    public function __construct(
        public readonly array $options,
        public readonly bool $usesTakeover,
        public readonly array $steps,
    ) {
    }

    public function withSteps(array $steps): self
    {
        return new self($this->options, $this->usesTakeover, array_values($steps));
    }

    /** All that each step shows, as text, and last the tables. */
    public function run(callable $get, ?callable $put, callable $flush, array $tables): array
    {
        [$objects, $seen, $warnings, $tenant] = [[], [], [], 0];
        set_error_handler(function (int $level, string $message) use (&$warnings) {
            $warnings[] = $message;
        });
        foreach ([...$this->steps, new Step(Step::FREE)] as $step) {
            [$shown, $warnings] = [null, []];
            if ($step->method === null) {
                $isPut = $step->target === Step::PUT && $objects && $put;
                $isPut && $put($tenant, $objects['$pdo']);
                $tenant ^= (int) ($step->target === Step::TENANT);
                // They live on while the next borrower works.
                $outliving = $isPut ? $objects : ($step->target === Step::TENANT ? $outliving ?? [] : []);
                $objects = [];
                $step->target === Step::FLUSH && $flush();
            } elseif ($step->method === Step::UNSET) {
                unset($objects[$step->target]);
            } else {
                $objects['$pdo'] ??= $get($tenant);
                $shown = self::call($step, $objects);
            }
            // For a CALL's argument, MariaDB names the row at which some earlier statement stopped.
            $seen[] = preg_replace('/(\bv\W+ at row) \d+/', '$1', Step::export([$shown, $warnings]));
        }
        restore_error_handler();
        $pdo = $get($tenant);
        $rows = fn ($table) => $pdo->query("SELECT * FROM $table")->fetchAll(PDO::FETCH_NUM);
        return [...array_slice($seen, 0, -1), Step::export(array_map($rows, $tables))];
    }

    private static function call(Step $step, array &$objects): ?array
    {
        $target = $objects[$step->target] ?? null;
        // After an error, pdo_mysql shows what an earlier call has left, which is among the documented differences.
        $hasFailed = $target instanceof PDOStatement && $target->errorCode() > '00000';
        if (!$target || $hasFailed && !in_array($step->method, ['bindValue', 'execute', 'closeCursor'])) {
            return null;
        }
        $outcome = Differential::outcome(fn () => $target->{$step->method}(...$step->arguments));
        if ($hasFailed && $target->errorCode() === 'HY093') {
            return ['HY093'];
        }
        if ($step->into !== null) {
            $objects[$step->into] = $outcome instanceof PDOStatement ? $outcome : null;
        }
        if ($outcome instanceof PDOStatement) {
            [$target, $outcome] = [$outcome, true];
        }
        $shown = [$outcome, $target->errorInfo(), $objects['$pdo']->inTransaction(), $objects['$pdo']->lastInsertId()];
        if ($target instanceof PDOStatement && $outcome && $target->errorCode() === '00000') {
            $isCounted = $objects['$pdo']->getAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY)
                || $step->method !== 'nextRowset' && !$target->columnCount();
            $isCounted && in_array($step->method, ['query', 'execute', 'nextRowset']) && $shown[] = $target->rowCount();
            $step->method === 'query' && $shown[] = $target->columnCount();
            // Between a second execution and its first row, this can crash pdo_mysql.
            if (in_array($step->method, ['query', 'fetch', 'fetchAll']) && $columns = $target->columnCount()) {
                $shown[] = array_map($target->getColumnMeta(...), range(0, $columns - 1));
            }
        }
        return $shown;
    }
}
