<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A thread of a `ThreadHost`. Each piece of code is one request, and gives its value or the message that it threw. */
final class HostThread
{
    public function __construct(private $socket, private string $dir)
    {
        stream_set_timeout($socket, 40);
    }

    public function run(string $expression, string $uri = '/'): mixed
    {
        $this->start($expression, $uri);
        return $this->result();
    }

    public function start(string $expression, string $uri = '/'): void
    {
        $this->send("try { echo json_encode($expression); }
            catch (Exception \$thrown) { echo json_encode(\$thrown->getMessage()); }", $uri);
    }

    public function result(): mixed
    {
        $output = $this->receive();
        $value = json_decode((string) $output, true);
        return json_last_error() === JSON_ERROR_NONE ? $value : throw new \RuntimeException("The thread said: $output");
    }

    /** From now on its requests run in one worker's loop, and share their variables. */
    public function loop(): self
    {
        $this->send('while ($script = host_next_request()) { require $script; }');
        same($this->receive(), '');
        return $this;
    }

    public function send(string $code, string $uri = '/'): void
    {
        $path = "$this->dir/" . md5($code) . '.php';
        is_file($path) || file_put_contents($path, '<?php require_once "' . __DIR__ . "/bootstrap.php\"; $code");
        fwrite($this->socket, "$uri $path\n");
    }

    /** The output, or null if the thread has ended. */
    public function receive(): ?string
    {
        $output = stream_get_line($this->socket, 1 << 24, "\0");
        return $output === false ? null : $output;
    }

    /** Gives what it has written meanwhile. */
    public function end(): string
    {
        stream_socket_shutdown($this->socket, STREAM_SHUT_WR);
        return trim(stream_get_contents($this->socket), "\0");
    }
}
