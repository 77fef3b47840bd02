<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** Reads `RustPool::report()`. */
final class Audit
{
    /** Starts it over, as the manual says. */
    public static function clear(): void
    {
        array_map(unlink(...), glob(ini_get('rustpool.shared_dir') . '/rustpool-*/audit-*'));
        contains(\RustPool::report(), 'Nothing has been audited');
    }

    /** Once the views, triggers and routines have been read. */
    public static function whole(): string
    {
        eventually(fn () => !str_contains(\RustPool::report(), 'Not read yet'));
        return \RustPool::report();
    }

    /** The lines under the first heading that begins so. */
    public static function section(string $heading): string
    {
        preg_match("/^$heading.*\n((?:  .*\n)+)/m", \RustPool::report(), $found);
        return $found[1];
    }

    /** A section's findings, each as its title, count, place and statement. */
    public static function findings(string $heading): array
    {
        $pattern = '/^  - (.*): (\d+) times?.*\n    at (.*)\n(?:    (?!Remedy)(.*)\n)?    Remedy: \w/m';
        preg_match_all($pattern, self::section($heading), $found, PREG_SET_ORDER);
        return array_map(fn ($parts) => [$parts[1], (int) $parts[2], $parts[3], $parts[4] ?? ''], $found);
    }
}
