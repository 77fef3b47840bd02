<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** Requests to Apache, whose document root is that of the file system. */
final class Http
{
    public $socket;

    /** Apache hangs up on a kept connection when it restarts or is busy, so a load does without. */
    public function __construct(private int $port, private bool $isKept)
    {
    }

    public function request(string $script, array $query = [], array $headers = []): ?string
    {
        $this->send($script, $query, $headers);
        return $this->receive();
    }

    public function send(string $script, array $query, array $headers = []): void
    {
        if (!$this->isKept || !$this->socket) {
            $this->socket = stream_socket_client("tcp://127.0.0.1:$this->port", timeout: 30);
        }
        $headers += ['Host' => 'localhost', 'Connection' => $this->isKept ? 'keep-alive' : 'close'];
        $request = "GET $script?" . http_build_query($query) . " HTTP/1.1\r\n";
        foreach ($headers as $name => $value) {
            $request .= "$name: $value\r\n";
        }
        @fwrite($this->socket, "$request\r\n");
    }

    /** The body, or null if Apache hung up. */
    public function receive(): ?string
    {
        $head = @stream_get_line($this->socket, 1 << 16, "\r\n\r\n");
        if ($head === false) {
            return null;
        }
        // Apache closes first, so that no port of ours stays in TIME_WAIT.
        if (!$this->isKept && !str_contains($head, 'chunked')) {
            return stream_get_contents($this->socket);
        }
        if (preg_match('/^Content-Length: (\d+)/mi', $head, $found)) {
            return $found[1] ? stream_get_contents($this->socket, (int) $found[1]) : '';
        }
        $body = '';
        do {
            $length = hexdec(trim((string) fgets($this->socket)));
            $body .= substr(stream_get_contents($this->socket, $length + 2), 0, -2);
        } while ($length > 0);
        return $body;
    }
}
