<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use mysqli;
use mysqli_result;
use mysqli_stmt;
use PDO;
use RustPool\Testing\Account;

/** Carries out the steps of borrowers that use mysqli. Some steps are a few calls. */
final class MysqliCalls
{
    /** @param array $options PDO's, for the same pool. */
    public function __construct(
        private Account $account,
        private array $databases,
        private array $options,
        private bool $isOurs,
    ) {
    }

    public static function takes(Step $step): bool
    {
        return in_array($step->target, ['$link', '$stmt', '$rtmt', '$result']);
    }

    /** All that the step shows. */
    public function call(Step $step, ?array &$objects, int $tenant): ?array
    {
        mysqli_report(MYSQLI_REPORT_OFF);
        $link = $objects['$link'] ??= $this->connect($tenant);
        $target = $objects[$step->target] ?? null;
        // With no query to reap, mysqlnd would take some other reply's rows for its own.
        if (!$target || in_array($step->method, ['poll', 'reap_async_query']) && empty($objects['is async'])) {
            return null;
        }
        // mysqlnd can crash if it reads rows of a statement that is gone.
        $step->into === '$result' && $objects['$result'] = null;
        $outcome = attempt(fn () => $this->run($target, $step->method, $step->arguments, $link));
        if ($step->method === 'reap_async_query' || $outcome && in_array(MYSQLI_ASYNC, $step->arguments, true)) {
            $objects['is async'] = $step->method === 'query';
            // A query that still runs would race with the next borrower's step, under stock mysqli too.
            $objects['is async'] && self::poll($link);
        }
        if ($step->into !== null) {
            $objects[$step->into] = is_object($outcome) && !$outcome instanceof \Throwable ? $outcome : null;
        }
        $shown = [self::show($outcome), $target instanceof mysqli_stmt ? self::show($target) : null, self::show($link)];
        // The pool has ids of its own for statements, and MariaDB's words for an unknown one.
        // After a login, MariaDB 11 leaves a hash in `info`.
        array_walk_recursive($shown, function (&$value) {
            is_string($value) && preg_match('/^\x01?[0-9A-F]{64}$/', $value) && $value = null;
            is_string($value) && $value = preg_replace('/(handler|statement) \(\d+\).*/i', '$1', $value);
        });
        return $shown;
    }

    /** With `$closes`, the link is closed while its statements and results live. */
    public function end(?array &$objects, bool $closes): void
    {
        $link = $objects['$link'] ?? null;
        if (!$link) {
            return;
        }
        // As a pool does, a stock link has to finish its work and free its locks before the next borrower comes.
        if (!$this->isOurs) {
            empty($objects['is async']) || $link->reap_async_query();
            $objects = [];
            $link->store_result();
            self::readRest($link);
            // A statement that is freed can take a part of another's reply, after which the rest cannot be read.
            if (!$link->query('DO RELEASE_ALL_LOCKS()')) {
                $id = $link->thread_id;
                $link->close();
                eventually(fn () => !in_array($id, $this->account->connections()));
                return;
            }
        }
        $closes && $link->close();
        $objects = [];
    }

    private function connect(int $tenant): mysqli
    {
        $flags = (isset($this->options[PDO::MYSQL_ATTR_FOUND_ROWS]) ? MYSQLI_CLIENT_FOUND_ROWS : 0)
            | (isset($this->options[PDO::MYSQL_ATTR_COMPRESS]) ? MYSQLI_CLIENT_COMPRESS : 0);
        $link = $this->account->link(
            [MYSQLI_SET_CHARSET_NAME => 'utf8mb4'],
            hostname: 'localhost',
            database: $this->databases[$tenant],
            socket: $this->account->server->socket(),
            flags: $flags,
        );
        same($link->connect_error, null);
        same(is_pooled($link), $this->isOurs);
        return $link;
    }

    private function run(object $target, string $method, array $arguments, mysqli $link): mixed
    {
        return match ($method) {
            'bind_param' => $target->bind_param(array_shift($arguments), ...$arguments),
            'fetch' => self::fetch($target, ...$arguments),
            'read_rest' => self::readRest($target),
            'poll' => self::poll($link),
            'load' => $this->load($link, ...$arguments),
            'change_user' => $this->changeUser($link, ...$arguments),
            'has_own_thread_id' => self::hasOwnThreadId($link),
            'describe' => [$link->server_info, $link->server_version, $link->host_info, $link->get_charset()],
            default => $target->$method(...$arguments),
        };
    }

    private function changeUser(mysqli $link, ?string $database): bool
    {
        // Amid a reply it would end the link, and leave a stock one's locks to a race.
        $hasChanged = $link->ping() && $link->change_user($this->account->name, Account::PASSWORD, $database);
        // mysqlnd forgets the sql_mode until the next reply.
        $hasChanged && $link->query('DO 0');
        return $hasChanged;
    }

    private static function hasOwnThreadId(mysqli $link): ?bool
    {
        $id = $link->thread_id;
        $result = $link->query('SELECT CONNECTION_ID()');
        return $result ? (int) $result->fetch_column() === $id : null;
    }

    private function load(mysqli $link, string $text, bool $isAllowed): bool
    {
        $link->options(MYSQLI_OPT_LOCAL_INFILE, (int) $isAllowed);
        file_put_contents($path = sandbox() . "/{$this->account->name}.txt", $text);
        return $link->query("LOAD DATA LOCAL INFILE '$path' INTO TABLE a (s)");
    }

    private static function poll(mysqli $link): array
    {
        [$ready, $failed, $idle] = [[$link], [$link], []];
        return [mysqli_poll($ready, $failed, $idle, 60), count($ready), count($failed), count($idle)];
    }

    private static function fetch(mysqli_stmt $statement, int $most): array
    {
        $cells = array_fill(0, $statement->field_count, null);
        $rows = [];
        if ($cells && $statement->bind_result(...$cells)) {
            while (count($rows) < $most && $statement->fetch()) {
                $rows[] = array_map(fn ($cell) => $cell, $cells);
            }
        }
        return $rows;
    }

    private static function readRest(mysqli|mysqli_stmt $source): array
    {
        $shown = [];
        while ($source->more_results() && $source->next_result()) {
            $result = $source instanceof mysqli ? $source->store_result() : $source->get_result();
            $shown[] = [self::show($result), $result ? $result->fetch_all() : null, self::show($source)];
        }
        return $shown;
    }

    private static function show(mixed $value): mixed
    {
        $properties = fn (string ...$names) => array_map(fn ($name) => $value->$name, $names);
        $common = ['errno', 'sqlstate', 'error', 'affected_rows', 'insert_id', 'field_count'];
        return match (true) {
            $value instanceof mysqli => [$value->more_results(), ...$properties('info', 'warning_count', ...$common)],
            $value instanceof mysqli_stmt => $properties('param_count', 'num_rows', ...$common),
            $value instanceof mysqli_result => array_map(fn ($it) => implode('|', (array) $it), $value->fetch_fields()),
            $value instanceof \mysqli_warning => $properties('errno', 'message'),
            $value instanceof \Throwable => [$value::class, $value->getMessage()],
            default => $value,
        };
    }
}
