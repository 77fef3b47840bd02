<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

/** Which options a hunt runs under, and whether its programs keep state that no reply reports. */
enum Kind: string
{
    case Default = 'default';
    case Auto = 'auto';
    /** The borrowers take turns under `multiplex`. */
    case Interleaved = 'interleaved';
    /** Hidden state under `'auto'`. It must find a difference, or the hunt is blind to such faults. */
    case Control = 'control';

    public function options(): array
    {
        return match ($this) {
            self::Default => [],
            self::Auto, self::Control => ['reset' => 'auto'],
            self::Interleaved => ['multiplex' => true],
        };
    }

    public function hasHiddenState(): bool
    {
        return $this === self::Default || $this === self::Control;
    }
}
