<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use Random\Randomizer;

/** Makes the calls of one borrower that uses mysqli. `MysqliCalls` carries them out. */
final class MysqliSteps
{
    use Chances;

    private const RESULT = '$result';
    /** Stock mysqli hangs if a statement fails while its cursor is filled. It also mistakes a routine's for its own. */
    private const SAFE_WITH_CURSOR = '/^(SELECT (\?(, \?)?$|\* FROM (t|a|counting)\b|id FROM t (WHERE [nsu]|ORDER)'
        . "|id, z|GROUP|@|ROW_COUNT|LAST_INSERT|GET_LOCK\('\w+', 60\)$)|SHOW|SET|DELETE)/";

    /** For each slot whose statement may be executed again, the number of its values. */
    private array $repeatable = [];
    /** For each statement, the positions that have been bound as a number. */
    private array $numbers = [];
    /** For each statement, whether it may be executed again with the values that it has. */
    private array $needsNoBinding = [];

    /** With `$keepsValues`, a statement is only executed again with the values that it has. */
    public function __construct(
        Randomizer $random,
        private array $databases,
        private bool $mayMove,
        private bool $keepsValues,
    ) {
        $this->random = $random;
    }

    public function quote(string $text): Step
    {
        return self::link('real_escape_string', $text);
    }

    public function statement(string $slot, string $sql, array $values, bool $isRepeatable): array
    {
        $sql = preg_replace('/:[vw]\b/', '?', $sql);
        if (!$values && $this->chance(75)) {
            return $this->query($sql);
        }
        if ($this->chance(15)) {
            return [new Step('$link', 'execute_query', [$sql, $values], self::RESULT), ...$this->rows()];
        }
        $statement = "{$slot}tmt";
        $this->repeatable[$statement] = $isRepeatable ? count($values) : null;
        $this->numbers[$statement] = [];
        $cursor = new Step($statement, 'attr_set', [MYSQLI_STMT_ATTR_CURSOR_TYPE, MYSQLI_CURSOR_TYPE_READ_ONLY]);
        $hasCursor = $this->chance(30) && preg_match(self::SAFE_WITH_CURSOR, $sql);
        // That would get the documented error after a move.
        $hasCursor = $hasCursor && !($this->mayMove && str_contains($sql, 'ROW_COUNT'));
        return [
            new Step('$link', 'prepare', [$sql], $statement),
            ...$this->chance(20) ? [new Step($statement, 'result_metadata')] : [],
            ...$hasCursor ? [$cursor] : [],
            ...$this->execution($statement, $values),
        ];
    }

    /** What only mysqli has, and a further use of a statement. */
    public function action(string $slot): array
    {
        $statement = "{$slot}tmt";
        return match ($this->pick(str_split('ttttdccaeeeefrxpwqilu'))) {
            't' => [self::link(...$this->pick([
                ['begin_transaction'], ['begin_transaction', MYSQLI_TRANS_START_READ_ONLY, 'name'], ['commit'],
                ['commit', MYSQLI_TRANS_COR_AND_CHAIN], ['rollback'], ['savepoint', 'p'], ['release_savepoint', 'p'],
            ]))],
            'd' => [self::link('select_db', $this->pick([...$this->databases, 'information_schema', 'nope', '', 'é']))],
            'c' => [self::link('set_charset', $this->pick(['latin1', 'utf8', 'utf8mb4', 'nope']))],
            'a' => [self::link('autocommit', $this->chance(50))],
            'e' => $this->repetition($statement),
            'f' => [new Step($statement, 'fetch', [$this->pick([1, 9])])],
            'r' => [new Step($statement, $this->pick(['reset', 'free_result']))],
            'x' => [new Step($statement, Step::UNSET)],
            'p' => [self::link('ping')],
            'w' => [self::link('get_warnings')],
            'q' => [$this->quote((string) $this->pick(Catalog::VALUES))],
            'i' => [self::link($this->pick(['has_own_thread_id', 'describe']))],
            'l' => [self::link('load', $this->pick(["x\ny\n", '', "longer than eight\n"]), $this->chance(80))],
            'u' => $this->change(),
        };
    }

    private function query(string $sql): array
    {
        if (preg_match('/^use `?(\w+)`?;?$/i', $sql, $found) && $this->chance(60)) {
            return [self::link('select_db', $found[1])];
        }
        if (preg_match('/^SET NAMES (\w+)$/', $sql, $found) && $this->chance(60)) {
            return [self::link('set_charset', $found[1])];
        }
        $into = fn (string $method, ...$arguments) => new Step('$link', $method, $arguments, self::RESULT);
        $take = $into($this->pick(['store_result', 'use_result']));
        $first = match ($this->pick(str_split(str_contains($sql, '; ') ? 'mmmmq' : 'qqqqqqqurma'))) {
            'q' => [$into('query', $sql)],
            'u' => [$into('query', $sql, MYSQLI_USE_RESULT)],
            'r' => [self::link('real_query', $sql), $take],
            'm' => [self::link('multi_query', $sql), $take],
            'a' => [self::link('query', $sql, MYSQLI_ASYNC), self::link('poll'), $into('reap_async_query')],
        };
        $hasMore = str_contains($sql, '; ') || str_starts_with($sql, 'CALL');
        $rest = $hasMore && $this->chance(85) ? [self::link('read_rest')] : [];
        return [...$first, ...$this->rows(), ...$rest];
    }

    private function rows(): array
    {
        $calls = $this->pick([['fetch_all'], ['fetch_all'], ['fetch_all'], ['fetch_row', Step::UNSET], ['fetch_row']]);
        return array_map(fn (string $call) => new Step(self::RESULT, $call), $calls);
    }

    private function repetition(string $statement): array
    {
        $count = $this->repeatable[$statement] ?? null;
        if ($count === null) {
            return [];
        }
        if ($this->keepsValues || $this->chance(30)) {
            $steps = [new Step($statement, 'execute'), ...$this->reading($statement)];
            return $this->needsNoBinding[$statement] ? $steps : [];
        }
        return $this->execution($statement, $this->some($count, $count, fn () => [$this->pick(Catalog::VALUES)]));
    }

    private function execution(string $statement, array $values): array
    {
        // That a move forgets the character set of an earlier binding is among the documented differences.
        $this->needsNoBinding[$statement] = !$this->mayMove || !preg_grep('/[\x80-\xff]/', $values);
        if (!$values || $this->chance(25)) {
            return [new Step($statement, 'execute', [$values]), ...$this->reading($statement)];
        }
        $types = array_map($this->type(...), $values);
        $steps = [new Step($statement, 'bind_param', [implode($types), ...$values])];
        $this->numbers[$statement] += array_intersect($types, ['i', 'd']);
        // For long data in place of a number, MariaDB takes an address of its own as the value.
        foreach (array_keys(array_diff_key($types, $this->numbers[$statement]), 'b') as $position) {
            $part = new Step($statement, 'send_long_data', [$position, (string) $values[$position]]);
            array_push($steps, ...array_fill(0, $this->random->getInt(0, 2), $part));
            // Without them, the next execution has other values.
            $this->keepsValues && $this->repeatable[$statement] = null;
        }
        return [...$steps, new Step($statement, 'execute'), ...$this->reading($statement)];
    }

    private function type(mixed $value): string
    {
        if ($this->chance(20)) {
            return $this->pick(['s', 'i', 'd', 'b', 'b']);
        }
        return is_string($value) ? 's' : (is_float($value) ? 'd' : 'i');
    }

    private function reading(string $statement): array
    {
        $call = fn (string $method, ...$arguments) => new Step($statement, $method, $arguments);
        $steps = match ($this->pick(str_split('ggggsffpn'))) {
            'g' => [new Step($statement, 'get_result', [], self::RESULT), ...$this->rows()],
            's' => [$call('store_result'), $call('fetch', 9)],
            'f' => [$call('fetch', 9)],
            'p' => [$call('fetch', 1)],
            'n' => [],
        };
        return $this->chance(70) ? [...$steps, $call('read_rest')] : $steps;
    }

    private function change(): array
    {
        $this->repeatable = [];
        return [self::link('change_user', $this->pick([...$this->databases, null]))];
    }

    private static function link(string $method, mixed ...$arguments): Step
    {
        return new Step('$link', $method, $arguments);
    }
}
