<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** Two CAs, and from the first a certificate for the server `localhost` and one for a client. */
final class Certificates
{
    public static function path(string $file): string
    {
        return sandbox() . "/tls/$file";
    }

    /** Makes them, and gives the server's flags. */
    public static function make(): array
    {
        mkdir(self::path(''));
        $signed = ['-CA', self::path('ca.pem'), '-CAkey', self::path('ca.key'), '-addext', 'basicConstraints=CA:FALSE'];
        $extras = [
            'ca' => [],
            'other-ca' => [],
            'server' => [...$signed, '-addext', 'subjectAltName=DNS:localhost'],
            'client' => $signed,
        ];
        foreach ($extras as $name => $extra) {
            Process::output([
                'openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', '-subj', "/CN=$name",
                '-keyout', self::path("$name.key"), '-out', self::path("$name.pem"), ...$extra,
            ]);
        }
        return self::flags();
    }

    /** For a server, once they have been made. */
    public static function flags(): array
    {
        $files = ['ca' => 'ca.pem', 'cert' => 'server.pem', 'key' => 'server.key'];
        return array_map(fn ($flag) => "--ssl-$flag=" . self::path($files[$flag]), array_keys($files));
    }
}
