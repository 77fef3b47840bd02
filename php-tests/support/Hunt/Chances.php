<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use Random\Randomizer;

/** Seeded choices. */
trait Chances
{
    private Randomizer $random;

    /** Joins what several calls of `$make` give. */
    private function some(int $least, int $most, callable $make): array
    {
        for ($all = [], $left = $this->random->getInt($least, $most); $left > 0; $left--) {
            array_push($all, ...$make());
        }
        return $all;
    }

    private function pick(array $choices): mixed
    {
        return $choices[$this->random->getInt(0, count($choices) - 1)];
    }

    private function chance(int $percent): bool
    {
        return $this->random->getInt(1, 100) <= $percent;
    }
}
