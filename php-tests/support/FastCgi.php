<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** GET requests to php-fpm, over one connection that stays open. */
final class FastCgi
{
    private const BEGIN = 1;
    private const END = 3;
    private const PARAMS = 4;
    private const STDIN = 5;
    private const STDOUT = 6;

    public $socket;

    public function __construct(string $path)
    {
        $this->socket = stream_socket_client("unix://$path");
    }

    /** A close would not reach the worker while a child process has inherited the socket. */
    public function __destruct()
    {
        stream_socket_shutdown($this->socket, STREAM_SHUT_RDWR);
    }

    public function request(string $script, array $query = []): ?string
    {
        $this->send($script, $query);
        return $this->receive();
    }

    public function send(string $script, array $query): void
    {
        $params = '';
        $given = ['REQUEST_METHOD' => 'GET', 'SCRIPT_FILENAME' => $script, 'QUERY_STRING' => http_build_query($query)];
        foreach ($given as $name => $value) {
            $params .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
        }
        $record = fn (int $type, string $body) => pack('CCnnxx', 1, $type, 1, strlen($body)) . $body;
        $responderThatKeepsOpen = pack('nCx5', 1, 1);
        @fwrite($this->socket, $record(self::BEGIN, $responderThatKeepsOpen)
            . $record(self::PARAMS, $params) . $record(self::PARAMS, '') . $record(self::STDIN, ''));
    }

    /** The body, or null if the worker hung up. */
    public function receive(): ?string
    {
        $output = '';
        while (strlen($header = (string) @stream_get_contents($this->socket, 8)) === 8) {
            ['type' => $type, 'size' => $size, 'padding' => $padding] = unpack('x/Ctype/x2/nsize/Cpadding', $header);
            $body = $size + $padding ? (string) stream_get_contents($this->socket, $size + $padding) : '';
            $output .= $type === self::STDOUT ? substr($body, 0, $size) : '';
            if ($type === self::END) {
                return explode("\r\n\r\n", $output, 2)[1] ?? '';
            }
        }
        return null;
    }
}
