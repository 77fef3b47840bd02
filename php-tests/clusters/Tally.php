<?php

declare(strict_types=1);

namespace RustPool\Clusters;

/** Counters that processes share. Each is the size of a file, as an append is atomic. */
final class Tally
{
    private array $files = [];

    public function __construct(public readonly string $folder)
    {
    }

    public function add(string $name): void
    {
        fwrite($this->file($name), '.');
    }

    public function count(string $name): int
    {
        return fstat($this->file($name))['size'];
    }

    /** @return resource */
    private function file(string $name)
    {
        return $this->files[$name] ??= fopen("$this->folder/$name", 'a');
    }
}
