<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use Closure;
use PDO;
use PDOStatement;
use RustPool\Testing\Differential;

/** Carries out a program's steps, and keeps each borrower's objects. */
final class Borrowers
{
    private array $objects = [];
    /** Those of a PDO that was returned. They live on while the next borrower works. */
    private array $outliving = [];
    private int $tenant = 0;

    /** `$get` and `$put` are given the tenant and the borrower. */
    public function __construct(
        private Closure $get,
        private ?Closure $put,
        private Closure $flush,
        private Closure $awaitLocks,
        private MysqliCalls $mysqli,
    ) {
    }

    /** All that the step shows, as text. */
    public function take(Step $step): string
    {
        [$shown, $warnings] = [null, []];
        set_error_handler(function (int $level, string $message) use (&$warnings) {
            $warnings[] = $message;
        });
        $objects = &$this->objects[$step->who];
        if ($step->method === null) {
            $this->mysqli->end($objects, closes: $step->target === Step::PUT);
            $isPut = $step->target === Step::PUT && $objects && $this->put;
            $isPut && ($this->put)($this->tenant, $step->who, $objects['$pdo']);
            $this->tenant ^= (int) ($step->target === Step::TENANT);
            $this->outliving = $isPut ? $objects : ($step->target === Step::TENANT ? $this->outliving : []);
            self::free($objects);
            ($this->awaitLocks)();
            $step->target === Step::FLUSH && ($this->flush)();
        } elseif ($step->method === Step::UNSET) {
            unset($objects[$step->target]);
        } elseif (MysqliCalls::takes($step)) {
            $shown = $this->mysqli->call($step, $objects, $this->tenant);
        } else {
            try {
                $objects['$pdo'] ??= ($this->get)($this->tenant, $step->who);
                $shown = self::call($step, $objects);
            } catch (\RustPool\TimeoutException $timeout) {
                // A pool's first borrow needs a connection. The step is tried again.
                $shown = $timeout::class;
            }
        }
        restore_error_handler();
        // For a CALL's argument, MariaDB names the row at which some earlier statement stopped.
        return preg_replace('/(\bv\W+ (?:at row|in Zeile)) \d+/', '$1', var_export([$shown, $warnings], true));
    }

    public function end(): void
    {
        foreach ($this->objects as &$objects) {
            $this->mysqli->end($objects, closes: false);
            self::free($objects);
        }
        $this->outliving = [];
        ($this->awaitLocks)();
    }

    /** A pool finishes in the background what a borrower has left unread. The next borrower waits for that. */
    public function awaitPool(): void
    {
        // With a timeout of zero, a hand-over that is late counts as another process's use.
        eventually(function () use (&$got) {
            $got = attempt(fn () => (int) one(($this->get)($this->tenant, 0), 'SELECT 1'));
            return !$got instanceof \RustPool\TimeoutException;
        });
        same($got, 1);
    }

    /** The server frees the locks of a closed connection only a moment later, which the next borrower could see. */
    private static function free(?array &$objects): void
    {
        [$pdo, $objects] = [$objects['$pdo'] ?? null, []];
        if ($pdo && !is_pooled($pdo)) {
            attempt(fn () => @$pdo->exec('DO RELEASE_ALL_LOCKS()'));
        }
    }

    private static function call(Step $step, array &$objects): ?array
    {
        $target = $objects[$step->target] ?? null;
        // After an error, pdo_mysql shows what an earlier call has left, which is among the documented differences.
        $hasFailed = $target instanceof PDOStatement && $target->errorCode() > '00000';
        if (!$target || $hasFailed && !in_array($step->method, ['bindValue', 'execute', 'closeCursor'])) {
            return null;
        }
        if ($step->method === 'pipeline') {
            $outcome = Differential::outcome(fn () => Differential::pipeline($target, ...$step->arguments));
            // Not for the pool's timeout, after which the step is tried again.
            $objects['has failed pipeline'] ??= $outcome[0] === \PDOException::class ?: null;
            return [$outcome, $target->inTransaction(), $target->lastInsertId()];
        }
        $isOfAutocommit = str_ends_with($step->method, 'Attribute') && $step->arguments[0] === PDO::ATTR_AUTOCOMMIT;
        // That pdo_mysql keeps a value which has not reached the server is among the documented differences.
        if ($isOfAutocommit && isset($objects['has refused autocommit'])) {
            return null;
        }
        $outcome = Differential::outcome(fn () => $target->{$step->method}(...$step->arguments));
        if ($isOfAutocommit && $target->errorCode() > '00000') {
            $objects['has refused autocommit'] = true;
        }
        if ($hasFailed && $target->errorCode() === 'HY093') {
            return ['HY093'];
        }
        // Beside an error of its own, PDO shows the details of the last one. One by one, that may be a statement's.
        if (isset($objects['has failed pipeline']) && $objects['$pdo']->errorCode() === 'IM001') {
            return ['IM001'];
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
