<?php

declare(strict_types=1);

namespace RustPool\Bench;

/** Tells an application's settings from its own statements, without asking the pool that is measured. */
final class Sql
{
    /** Of a comment that the server runs, only the opening is left out. */
    private const LEADING_COMMENTS = '~^(?:\s+|/\*M?!\d*|/\*.*?\*/|(?:--\s|#)[^\n]*)+~s';

    /** A user variable holds data, so its `SET` is the application's own work. */
    private const SETTING = '/^(?:USE\b|SET\b(?!\s*@[^@]))/i';

    private const VARIABLE = '(?:@@[\w.]+|VERSION\(\))(?:\s+(?:AS\s+)?[\w`\'"]+)?';
    private const READ_OF_VARIABLES =
        '/^SELECT\s+' . self::VARIABLE . '(?:\s*,\s*' . self::VARIABLE . ')*(?:\s+LIMIT\s+1)?[\s;]*$/i';

    /** A read of nothing but the server's variables counts as a setting until the first other statement. */
    public static function isSetting(string $sql, bool $hasWorked): bool
    {
        $sql = preg_replace(self::LEADING_COMMENTS, '', $sql);
        if (preg_match(self::SETTING, $sql)) {
            return true;
        }
        return !$hasWorked && preg_match(self::READ_OF_VARIABLES, $sql);
    }

    /** The statement without its values. */
    public static function shape(string $sql): string
    {
        return trim(preg_replace(["/'(?:[^'\\\\]++|\\\\.)*+'|\b\d+\b/s", '/\s+/'], ['?', ' '], $sql));
    }
}
