<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** Requests to php-fpm, over one connection that stays open. */
final class FastCgi
{
    private const BEGIN = 1;
    private const END = 3;
    private const PARAMS = 4;
    private const STDIN = 5;
    private const STDOUT = 6;

    public $socket;

    /** Those of the last response. */
    public string $headers = '';

    public function __construct(string $path)
    {
        $this->socket = stream_socket_client("unix://$path");
    }

    /** A close would not reach the worker while a child process has inherited the socket. */
    public function __destruct()
    {
        stream_socket_shutdown($this->socket, STREAM_SHUT_RDWR);
    }

    /** `$server` adds to `$_SERVER`. A `$form` makes it a POST. */
    public function request(string $script, array $query = [], array $server = [], array $form = []): ?string
    {
        $this->send($script, $query, $server, $form);
        return $this->receive();
    }

    public function send(string $script, array $query, array $server = [], array $form = []): void
    {
        $params = '';
        $given = ['REQUEST_METHOD' => 'GET', 'SCRIPT_FILENAME' => $script, 'QUERY_STRING' => http_build_query($query)];
        $input = http_build_query($form);
        if ($form) {
            $given['REQUEST_METHOD'] = 'POST';
            $given['CONTENT_TYPE'] = 'application/x-www-form-urlencoded';
            $given['CONTENT_LENGTH'] = (string) strlen($input);
        }
        foreach ($given + $server as $name => $value) {
            $params .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
        }
        $record = fn (int $type, string $body) => pack('CCnnxx', 1, $type, 1, strlen($body)) . $body;
        $responderThatKeepsOpen = pack('nCx5', 1, 1);
        @fwrite($this->socket, $record(self::BEGIN, $responderThatKeepsOpen)
            . $record(self::PARAMS, $params) . $record(self::PARAMS, '')
            . ($form ? $record(self::STDIN, $input) : '') . $record(self::STDIN, ''));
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
                [$this->headers, $content] = explode("\r\n\r\n", $output, 2) + ['', ''];
                return $content;
            }
        }
        return null;
    }
}
