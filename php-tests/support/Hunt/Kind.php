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
    /** Through the takeover, most borrowers use mysqli, and the others PDO on the same connection. */
    case Mysqli = 'mysqli';
    case MysqliInterleaved = 'mysqli-interleaved';
    /** Hidden state under `'auto'`. It must find a difference, or the hunt is blind to such faults. */
    case Control = 'control';

    public function options(): array
    {
        return match ($this) {
            self::Default, self::Mysqli => [],
            self::Auto, self::Control => ['reset' => 'auto'],
            self::Interleaved, self::MysqliInterleaved => ['multiplex' => true],
        };
    }

    public function hasHiddenState(): bool
    {
        return in_array($this, [self::Default, self::Mysqli, self::Control]);
    }

    public function isInterleaved(): bool
    {
        return $this === self::Interleaved || $this === self::MysqliInterleaved;
    }

    public function hasMysqli(): bool
    {
        return $this === self::Mysqli || $this === self::MysqliInterleaved;
    }
}
