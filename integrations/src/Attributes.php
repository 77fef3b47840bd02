<?php

declare(strict_types=1);

namespace RustPool;

use PDO;
use Stringable;

/** @internal */
final class Attributes
{
    private const GENERAL = [
        PDO::ATTR_AUTOCOMMIT, PDO::ATTR_TIMEOUT, PDO::ATTR_ERRMODE, PDO::ATTR_CASE, PDO::ATTR_ORACLE_NULLS,
        PDO::ATTR_STATEMENT_CLASS, PDO::ATTR_FETCH_TABLE_NAMES, PDO::ATTR_STRINGIFY_FETCHES,
        PDO::ATTR_DEFAULT_FETCH_MODE, PDO::ATTR_EMULATE_PREPARES, PDO::ATTR_DEFAULT_STR_PARAM,
    ];
    private const FIRST_OF_MYSQL = 1000;
    private const LAST_OF_MYSQL = 1015;

    /**
     * Leaves out what `new PDO` ignores and `new RustPool` would refuse, and gives the default of `new PDO`.
     *
     * @param array<array-key, mixed> $options
     * @return array<array-key, mixed>
     */
    public static function usedByPdoMysql(array $options): array
    {
        $used = [...self::GENERAL, ...range(self::FIRST_OF_MYSQL, self::LAST_OF_MYSQL)];
        $isUsed = static fn (int|string $key): bool => in_array($key, $used, true);
        $asText = static fn (mixed $value): mixed => $value instanceof Stringable ? (string) $value : $value;
        $kept = array_map($asText, array_filter($options, $isUsed, ARRAY_FILTER_USE_KEY));
        return $kept + [PDO::ATTR_AUTOCOMMIT => 'server'];
    }
}
