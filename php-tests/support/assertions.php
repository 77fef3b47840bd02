<?php

declare(strict_types=1);

function same(mixed $actual, mixed $expected, string $label = ''): void
{
    if ($actual !== $expected) {
        [$actual, $expected] = [var_export($actual, true), var_export($expected, true)];
        throw new AssertionError(ltrim("$label: expected $expected, got $actual", ': '));
    }
}

function contains(string $text, string $part): void
{
    str_contains($text, $part) || throw new AssertionError("expected \"$part\" in: $text");
}

function lacks(string $text, string $part): void
{
    str_contains($text, $part) && throw new AssertionError("expected no \"$part\" in: $text");
}

/** What `$work` returns or throws. */
function attempt(callable $work): mixed
{
    try {
        return $work();
    } catch (Throwable $thrown) {
        return $thrown;
    }
}

function throws(string $class, string $part, callable $work): Throwable
{
    $thrown = attempt($work);
    if (!$thrown instanceof $class) {
        $got = $thrown instanceof Throwable ? $thrown : get_debug_type($thrown);
        throw new AssertionError("expected $class with \"$part\", got $got");
    }
    contains($thrown->getMessage(), $part);
    return $thrown;
}

/** Waits for what happens in the background. The limit only ends a test that has failed. */
function eventually(callable $holds, int $seconds = 20): void
{
    for ($deadline = time() + $seconds; !$holds(); usleep(5000)) {
        time() <= $deadline || throw new AssertionError("still false after $seconds s");
    }
}

/** Like `eventually`, but a failure shows the last value. */
function becomes(callable $read, mixed $expected): void
{
    if (attempt(fn () => eventually(fn () => $read() === $expected)) instanceof Throwable) {
        same($read(), $expected);
    }
}

/** Compares the named statistics, once they have settled. */
function stats_become(RustPool $pool, array $expected): void
{
    becomes(fn () => array_replace($expected, array_intersect_key($pool->stats(), $expected)), $expected);
}
