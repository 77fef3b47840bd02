<?php

declare(strict_types=1);

namespace RustPool\Bench;

use RustPool\Testing\{Account, Process};

/** The steps that the applications' installations share. */
final class Installer
{
    /** Gives a directory that stands for `/`, with the packages' absolute links kept inside it. */
    public static function unpack(string ...$packages): string
    {
        $root = unpack_debs(...$packages);
        foreach (array_filter(explode("\n", Process::output(['find', $root, '-lname', '/*']))) as $link) {
            $target = $root . readlink($link);
            unlink($link);
            symlink($target, $link);
        }
        return $root;
    }

    /** @param array<string, string> $changes */
    public static function replace(string $path, array $changes): void
    {
        $text = (string) file_get_contents($path);
        foreach (array_keys($changes) as $old) {
            contains($text, $old);
        }
        file_put_contents($path, strtr($text, $changes));
    }

    /**
     * Fails if anything has connected to a listener that stands in for a mail server.
     *
     * @param resource $listener
     */
    public static function checkNoMail($listener): void
    {
        [$callers, $none] = [[$listener], null];
        same(stream_select($callers, $none, $none, 0), 0, 'Connections to the mail server');
    }

    /** The contenders share a database, so only the first of them finds it empty. */
    public static function isEmpty(Account $account): bool
    {
        return one($account->admin(), 'SHOW TABLES') === false;
    }

    /** @param array<string, string> $rows a query for each table */
    public static function insert(Account $account, array $rows): void
    {
        foreach ($rows as $into => $query) {
            $account->admin()->exec("INSERT INTO $into $query");
        }
    }

    /**
     * Loads a file of SQL and the rows, if the database is empty.
     *
     * @param array<string, string> $rows a query for each table
     */
    public static function seed(Account $account, string $schema, array $rows): void
    {
        if (self::isEmpty($account)) {
            $account->admin()->exec((string) file_get_contents($schema));
            self::insert($account, $rows);
        }
    }
}
