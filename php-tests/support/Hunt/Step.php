<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

/** A call on the PDO or on a statement, or what comes between two borrowers. */
final class Step
{
    public const FREE = 'the statements and the PDO are freed';
    public const PUT = 'the PDO is returned while its statements live';
    public const FLUSH = 'another session flushes the tables, so that the server prepares again';
    public const TENANT = 'the next borrowers connect to the other database';
    public const UNSET = 'unset';

    public function __construct(
        public readonly string $target,
        public readonly ?string $method = null,
        public readonly array $arguments = [],
        public readonly ?string $into = null,
        /** Whose step it is, where borrowers take turns. */
        public readonly int $who = 0,
    ) {
    }

    public function by(int $who): self
    {
        return new self($this->target, $this->method, $this->arguments, $this->into, $who);
    }

    public function __toString(): string
    {
        $arguments = implode(', ', array_map(self::export(...), $this->arguments));
        return ($this->who ? "[$this->who] " : '') . match ($this->method) {
            null => "// $this->target",
            self::UNSET => "unset($this->target);",
            default => ($this->into ? "$this->into = " : '') . "$this->target->$this->method($arguments);",
        };
    }

    public static function export(mixed $value): string
    {
        if (!is_array($value)) {
            return var_export($value, true);
        }
        $entry = fn ($key) => (array_is_list($value) ? '' : self::export($key) . ' => ') . self::export($value[$key]);
        return '[' . implode(', ', array_map($entry, array_keys($value))) . ']';
    }
}
