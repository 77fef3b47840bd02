<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use PDO;
use Random\Engine\Xoshiro256StarStar;
use Random\Randomizer;
use RustPool\Testing\Server;

/** Makes a program from a seed. Its borrowers draw on a few statements, so that they meet each other's. */
final class Generator
{
    use Chances;

    private const ATTRIBUTES = [
        PDO::ATTR_ERRMODE => [PDO::ERRMODE_SILENT, PDO::ERRMODE_WARNING, PDO::ERRMODE_EXCEPTION],
        PDO::ATTR_EMULATE_PREPARES => [true, false],
        PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => [true, false],
        PDO::ATTR_AUTOCOMMIT => [true, false],
        PDO::ATTR_STRINGIFY_FETCHES => [true],
        PDO::ATTR_FETCH_TABLE_NAMES => [true],
        PDO::ATTR_CASE => [PDO::CASE_UPPER],
        PDO::ATTR_ORACLE_NULLS => [PDO::NULL_EMPTY_STRING, PDO::NULL_TO_STRING],
        PDO::ATTR_DEFAULT_FETCH_MODE => [PDO::FETCH_ASSOC, PDO::FETCH_NUM],
        PDO::ATTR_DEFAULT_STR_PARAM => [PDO::PARAM_STR_NATL],
    ];
    private const OPTIONS = [
        [], [], [PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => false], [PDO::ATTR_AUTOCOMMIT => false],
        [PDO::MYSQL_ATTR_INIT_COMMAND => "SET @a = 0, time_zone = '-01:00'", PDO::MYSQL_ATTR_FOUND_ROWS => true],
        [PDO::MYSQL_ATTR_COMPRESS => true, PDO::MYSQL_ATTR_MULTI_STATEMENTS => false],
    ];
    /** Each matches statements that bear on one another. A program has one of these, or none. */
    private const THEMES = [
        '@a|setter|noisy|quiet', 'lc_time|NAME\(|noisy', 'time_zone|TIMESTAMP|z,', 'tmp|TEMPORARY', 'INSERT_ID|INTO a',
        'warning|ROW_COUNT|1 / 0|nope|IGNORE|NOT EXISTS|FROM a', 'READ ONLY|INSERT|COMMIT|LOCK',
        'div_precision|quiet|/ [37]', 'NAMES|results|sql_mode|é|COLLATION|"id"', 'CALL|;', 'USE |DATABASE|\* FROM',
        '@[ab]|@old|NAMES|COLLATION', 'warning|utf8\b|NO_ZERO|concat_max|1 / 0', 'CHAR|USE |collation',
        'TRANSACTION|COMMIT',
    ];
    /**
     * Settings whose second execution is among the documented differences: it is read under the present settings, or
     * pdo_mysql repeats a later rowset's count of columns.
     */
    private const DEPENDENT = '/^(USE |SET (@[ab]|@old|CHAR|.*; SELECT)|SELECT (@@|DATABASE|@a( |$))|SHOW VARIABLES)/i';
    private const SLOTS = ['$s', '$r'];

    private string $theme;
    private array $statements;
    /** The settings that its two applications start with. */
    private array $lists;
    private bool $hasTenants;
    private bool $hasDatabase;
    /** Statements on locks, each with whether it gives rows. */
    private array $locks;
    /** The values that each setting with placeholders is mostly executed with. */
    private array $usualValues = [];
    /** The SQL that each slot was last prepared with. */
    private array $prepared = [];
    /** For each slot, whether its last values had any. */
    private array $hasInvalidText = [];
    /** The slots that are only executed again with the same values, if that is asked for. */
    private ?array $settled = null;
    /** Makes the calls of the present borrower, if that uses mysqli. */
    private ?MysqliSteps $mysqli = null;

    public function __construct(int $seed, private array $databases, private Kind $kind)
    {
        $this->random = new Randomizer(new Xoshiro256StarStar($seed));
        $this->theme = $this->chance(40) ? $this->pick(self::THEMES) : '';
        $this->statements = [
            ...$this->some(1, 3, fn () => [[$this->draw(Catalog::reads()), true]]),
            ...$this->some(0, 2, fn () => [[$this->draw(Catalog::writes()), false]]),
        ];
        $list = fn () => $this->some(1, 5, fn () => [$this->draw(Catalog::openers($databases))]);
        $this->lists = $this->chance(70) ? [$list(), $list()] : [[], []];
        $this->hasTenants = $this->chance(25);
        $this->hasDatabase = $this->chance(88);
        if (!$this->hasDatabase) {
            $this->lists = array_map(fn (array $list) => [...$list, "USE $databases[0]"], $this->lists);
        }
        $locks = Catalog::locks($databases[0]);
        $locks = array_map(null, array_keys($locks), $locks);
        $this->locks = $this->chance(20) ? $this->some(2, 5, fn () => [$this->pick($locks)]) : [];
        if ($kind->hasHiddenState() && $this->chance(60)) {
            $group = $this->pick(Catalog::HIDDEN);
            $this->statements = [...array_slice($this->statements, -2), ...array_map(null, array_keys($group), $group)];
        }
    }

    public function program(): Program
    {
        $options = $this->options();
        $usesTakeover = $this->chance(30) || $this->kind->hasMysqli();
        return new Program($options, $usesTakeover, $this->hasDatabase, $this->some(2, 5, $this->borrower(...)));
    }

    /** Its borrowers take turns. */
    public function interleaved(): Program
    {
        $options = $this->options();
        // That MySQL forgets a statement's earlier types with a move is among the documented differences.
        // So is that it is then prepared under what a trigger has set meanwhile.
        if (preg_grep('/noisy/', array_column($this->statements, 0))) {
            $hasNoName = fn (array $statement) => !str_contains($statement[0], 'NAME(');
            $this->statements = array_values(array_filter($this->statements, $hasNoName));
        }
        [$queues, $steps, $this->settled] = [[], [], Server::isMySql() ? [] : null];
        foreach (range(1, $this->random->getInt(2, 4)) as $who) {
            // These would wait for the others' locks.
            $own = array_filter($this->borrower(), fn ($it) => !in_array($it->target, [Step::FLUSH, Step::TENANT]));
            $queues[$who] = array_map(fn (Step $step) => $step->by($who), $own);
        }
        while ($queues = array_filter($queues)) {
            $who = $this->pick(array_keys($queues));
            array_push($steps, ...array_splice($queues[$who], 0, $this->random->getInt(1, 4)));
        }
        return new Program($options, $this->kind->hasMysqli(), $this->hasDatabase, $steps);
    }

    private function options(): array
    {
        // Only with these do PDO and mysqli have the same pool.
        if ($this->kind->hasMysqli()) {
            return $this->pick([[], [], [PDO::MYSQL_ATTR_FOUND_ROWS => true], [PDO::MYSQL_ATTR_COMPRESS => true]]);
        }
        return [PDO::ATTR_EMULATE_PREPARES => $this->chance(35)] + $this->pick(self::OPTIONS);
    }

    private function borrower(): array
    {
        $this->prepared = [];
        $usesMysqli = $this->kind->hasMysqli() && $this->chance(75);
        $this->mysqli = $usesMysqli
            ? new MysqliSteps($this->random, $this->databases, $this->kind->isInterleaved(), $this->settled !== null)
            : null;
        $end = $this->pick([Step::FREE, Step::FREE, Step::PUT]);
        $flush = $this->chance(5) ? [new Step(Step::FLUSH)] : [];
        $tenant = $this->hasTenants && $this->chance(50) ? [new Step(Step::TENANT)] : [];
        return [...$tenant, ...$this->opening(), ...$this->some(1, 6, $this->action(...)), new Step($end), ...$flush];
    }

    private function opening(): array
    {
        $list = $this->lists[0];
        $cut = $this->random->getInt(0, count($list));
        $list = match ($this->pick(str_split('ssssssspofn22c'))) {
            's' => $list,
            'p' => array_slice($list, 0, $cut),
            'o' => $this->random->shuffleArray($list),
            'f' => [...array_slice($list, 0, $cut), $this->pick(Catalog::refused()), ...array_slice($list, $cut)],
            'c' => [...array_slice($list, 0, $cut), "SET @b = {$this->random->nextInt()}", ...array_slice($list, $cut)],
            'n' => [],
            '2' => $this->lists[1],
        };
        $text = "\xbf'\\";
        $quote = fn () => $this->chance(25) ? [$this->mysqli?->quote($text) ?? new Step('$pdo', 'quote', [$text])] : [];
        $each = fn (string $sql) => [...$this->setting($this->pick(self::SLOTS), $sql), ...$quote()];
        return array_merge($quote(), ...array_map($each, $list));
    }

    /** At times with a comment of its own, and with a look at what it has left. */
    private function setting(string $slot, string $sql): array
    {
        $hasRows = (bool) preg_match('/(^|; )(SELECT|SHOW)/', $sql);
        if ($this->chance(10) && !str_contains($sql, '--')) {
            $sql = rtrim($sql, ';') . " /*trace='{$this->random->nextInt()}%27\\\\'*/";
        }
        $steps = $this->statement($slot, $sql, $hasRows);
        $looks = ['SHOW WARNINGS', 'SHOW WARNINGS', 'SELECT @@warning_count', 'SELECT ROW_COUNT()'];
        // Before a first SELECT, MariaDB shows that of an earlier connection.
        preg_match('/^(SELECT|SHOW)/', $sql) && $looks[] = 'SELECT FOUND_ROWS()';
        return $this->chance(12) ? [...$steps, ...$this->statement($slot, $this->pick($looks), true)] : $steps;
    }

    private function action(): array
    {
        $slot = $this->pick(self::SLOTS);
        if ($this->locks && $this->chance(55)) {
            return $this->statement($slot, ...$this->pick($this->locks));
        }
        return match ($this->pick(str_split($this->mysqli ? 'sssssssssSSoommmmmm' : 'ssssssssssSSSoooeeptaluPP'))) {
            'm' => $this->mysqli->action($slot),
            's' => $this->statement($slot, ...$this->pick($this->statements)),
            'S' => $this->statement($slot, $this->draw(Catalog::settings()), false),
            'e' => preg_match(self::DEPENDENT, $this->prepared[$slot] ?? 'USE ') ? [] : $this->execution($slot, false),
            'o' => $this->setting($slot, $this->pick([...$this->lists[0], ...$this->lists[1], 'DO 0'])),
            'p' => $this->preparation($slot, $this->pick($this->statements)[0]),
            'P' => [new Step('$pdo', 'pipeline', [$this->some(1, 6, fn () => [$this->read()])])],
            't' => [new Step('$pdo', $this->pick(['beginTransaction', 'beginTransaction', 'commit', 'rollBack']))],
            'a' => [new Step('$pdo', 'setAttribute', [
                $attribute = $this->pick(array_keys(self::ATTRIBUTES)),
                $this->pick(self::ATTRIBUTES[$attribute]),
            ])],
            'l' => [
                new Step('$pdo', 'quote', [(string) $this->pick(Catalog::VALUES)]),
                new Step('$pdo', 'getAttribute', [$this->pick(array_keys(self::ATTRIBUTES))]),
            ],
            'u' => [new Step($slot, Step::UNSET)],
        };
    }

    /** An item of a pipeline. */
    private function read(): array
    {
        $own = Catalog::plainReads(array_column($this->statements, 0));
        $sql = $own && $this->chance(60) ? $this->pick($own) : $this->draw(Catalog::plainReads(Catalog::reads()));
        $keys = array_map(fn ($name) => is_int($name) ? $name - 1 : $name, self::placeholders($sql));
        return [$sql, array_combine($keys, array_map(fn () => $this->pick(Catalog::VALUES), $keys))];
    }

    private function statement(string $slot, string $sql, bool $hasRows): array
    {
        if ($this->mysqli) {
            $values = $this->values($sql, count(self::placeholders($sql)));
            $isRepeatable = !preg_match(self::DEPENDENT, $sql) && !str_starts_with($sql, 'SET ');
            return $this->mysqli->statement($slot, $sql, $values, $isRepeatable);
        }
        if (self::placeholders($sql) || $this->chance(30)) {
            return [...$this->preparation($slot, $sql), ...$this->execution($slot)];
        }
        // exec() with rows is among the documented differences.
        if (!$hasRows && $this->chance(60)) {
            return [new Step('$pdo', 'exec', [$sql])];
        }
        $this->prepared[$slot] = $sql;
        $first = self::hasRowsets($sql) ? [new Step($slot, Step::UNSET)] : [];
        return [...$first, new Step('$pdo', 'query', [$sql], $slot), ...$this->reading($slot)];
    }

    private function preparation(string $slot, string $sql): array
    {
        $this->prepared[$slot] = $sql;
        unset($this->settled[$slot]);
        return [new Step('$pdo', 'prepare', [$sql], $slot)];
    }

    private function execution(string $slot, bool $isFirst = true): array
    {
        // That a setting keeps no types from its earlier executions is among the documented differences.
        if (isset($this->settled[$slot]) || !$isFirst && str_starts_with($this->prepared[$slot], 'SET ')) {
            // With the types of a first execution, MySQL has another error for invalid text.
            return $this->hasInvalidText[$slot] ?? false ? [] : [new Step($slot, 'execute'), ...$this->reading($slot)];
        }
        $this->settled === null || $this->settled[$slot] = true;
        $names = self::placeholders($this->prepared[$slot]);
        // Later, with rows unread, this is among the documented differences.
        $this->chance(2) && $isFirst && array_pop($names);
        $values = $this->values($this->prepared[$slot], count($names));
        $this->hasInvalidText[$slot] = in_array("\xbf'", $values, true);
        if ($this->chance(40)) {
            $keys = array_map(fn ($name) => is_int($name) ? $name - 1 : $name, $names);
            return [new Step($slot, 'execute', [array_combine($keys, $values)]), ...$this->reading($slot)];
        }
        $bind = fn ($name, $value) => new Step($slot, 'bindValue', [$name, $value, $this->type($value)]);
        return [...array_map($bind, $names, $values), new Step($slot, 'execute'), ...$this->reading($slot)];
    }

    private function values(string $sql, int $count): array
    {
        for ($values = []; count($values) < $count;) {
            $values[] = $this->pick(Catalog::valuesFor($sql, count($values)) ?? Catalog::VALUES);
        }
        $isUsual = str_starts_with($sql, 'SET ') && $this->chance(80);
        return $isUsual ? $this->usualValues["$count $sql"] ??= $values : $values;
    }

    private function type(mixed $value): int
    {
        return $this->chance(15)
            ? $this->pick([PDO::PARAM_STR, PDO::PARAM_INT, PDO::PARAM_BOOL, PDO::PARAM_LOB, PDO::PARAM_NULL])
            : (is_string($value) ? PDO::PARAM_STR : (is_bool($value) ? PDO::PARAM_BOOL : PDO::PARAM_INT));
    }

    private function reading(string $slot): array
    {
        $calls = $this->pick([
            ['fetchAll'], ['fetchAll'], ['fetchAll', 'closeCursor'], ['fetch'], ['fetchColumn', 'closeCursor'], [],
            ['fetch', 'nextRowset', 'fetchAll'], ['fetchAll', 'nextRowset', 'fetchAll', 'nextRowset', 'nextRowset'],
        ]);
        $steps = array_map(fn ($call) => new Step($slot, $call), $calls);
        // What closing another statement does to pending rowsets is among the documented differences.
        return !self::hasRowsets($this->prepared[$slot]) ? $steps : [...$steps, ...$this->pick([
            [new Step($slot, 'closeCursor')],
            [new Step($slot, Step::UNSET)],
            [new Step('$pdo', 'exec', ['DO 0']), new Step($slot, 'closeCursor')],
            [new Step($this->pick([Step::FREE, Step::PUT]))],
        ])];
    }

    private static function hasRowsets(string $sql): bool
    {
        return str_contains($sql, '; ') || str_starts_with($sql, 'CALL');
    }

    /** As bindValue() takes them. */
    private static function placeholders(string $sql): array
    {
        $count = preg_match_all('/\?|:[vw]\b/', $sql, $found);
        return $count && $found[0][0] === '?' ? range(1, $count) : $found[0];
    }

    private function draw(array $statements): string
    {
        return $this->pick(array_values(preg_grep("#$this->theme#i", $statements) ?: $statements));
    }
}
