<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** The process behind a Relay, which gives it orders on standard input. */
final class RelayLoop
{
    private const COMMANDS = [
        1 => 'quit', 2 => 'select-db', 3 => 'query', 14 => 'ping', 22 => 'prepare', 23 => 'execute', 25 => 'close',
        27 => 'set-option', 31 => 'reset',
    ];
    private const LOG_LIMIT = 1000;

    /** By socket id: the socket, the id of its peer, and whether it faces the client. */
    private array $ends = [];
    private array $muted = [];
    private array $commands = [];
    /** For each of the commands, the number of its round trip. */
    private array $trips = [];
    private \SplQueue $inFlight;
    /** The ends that have been sent something since they last spoke. */
    private array $answered = [];
    /** The ends towards the server whose greeting is still to come. */
    private array $ungreeted = [];
    private int $roundTrips = 0;
    private bool $hidesTracker = false;
    private bool $playsProxySql = false;
    private array $replacements = [];
    private bool $isSilent = false;
    private ?int $cutAt = null;

    public function __construct(private int $serverPort, private float $roundTrip)
    {
        $this->inFlight = new \SplQueue();
    }

    public function run(): void
    {
        $context = stream_context_create(['socket' => ['tcp_nodelay' => true, 'backlog' => 512]]);
        $listener = stream_socket_server('tcp://127.0.0.1:0', context: $context);
        echo explode(':', stream_socket_get_name($listener, false))[1], "\n";
        while (!feof(STDIN)) {
            // Orders last, so that they see the traffic that came before them.
            [$ready, $none] = [[...array_column($this->ends, 0), $listener, STDIN], null];
            $micros = $this->inFlight->isEmpty() ? 1e6 : ($this->inFlight->bottom()[0] - hrtime(true)) / 1e3;
            stream_select($ready, $none, $none, 0, (int) max(0, $micros));
            foreach ($ready as $socket) {
                match ($socket) {
                    STDIN => $this->obey(trim((string) fgets(STDIN))),
                    $listener => $this->link(stream_socket_accept($listener), $context),
                    default => $this->receive((int) $socket),
                };
            }
            while (!$this->inFlight->isEmpty() && $this->inFlight->bottom()[0] <= hrtime(true)) {
                [, $id, $bytes] = $this->inFlight->dequeue();
                isset($this->ends[$id]) && $this->answered[$id] = true;
                $bytes === '' ? $this->close($id) : isset($this->ends[$id]) && @fwrite($this->ends[$id][0], $bytes);
            }
        }
    }

    private function obey(string $order): void
    {
        $answer = $order === 'commands' ? [$this->commands, $this->trips] : $this->roundTrips;
        match (strtok($order, ' ')) {
            'commands' => $this->commands = $this->trips = [],
            'silent', 'heal' => $this->isSilent = $order === 'silent',
            'trips' => $this->roundTrips = 0,
            'proxysql' => $this->playsProxySql = true,
            'replace' => $this->replacements += json_decode(strtok(''), true),
            'point' => $this->serverPort = (int) strtok(' '),
            'hide' => $this->hidesTracker = true,
            'cut' => $this->cutAt = (int) strtok(' '),
            'reset' => array_map(fn ($id) => $this->close($id, true), array_keys($this->ends)),
            default => null,
        };
        echo json_encode($answer, JSON_INVALID_UTF8_SUBSTITUTE), "\n";
    }

    private function link($client, $context): void
    {
        if ($server = @stream_socket_client("tcp://127.0.0.1:$this->serverPort", context: $context)) {
            $this->ends[(int) $client] = [$client, (int) $server, true];
            $this->ends[(int) $server] = [$server, (int) $client, false];
            $this->hidesTracker && $this->ungreeted[(int) $server] = true;
        }
    }

    private function receive(int $id): void
    {
        if (!isset($this->ends[$id])) {
            return;
        }
        [$socket, $peer, $facesClient] = $this->ends[$id];
        $bytes = (string) @stream_socket_recvfrom($socket, 1 << 16);
        if ($bytes === '') {
            $this->close($id);
        } elseif ($this->isSilent || isset($this->muted[$id])) {
            $this->muted[$id] = $this->muted[$peer] = true;
            return;
        } elseif ($facesClient) {
            $names = $this->log($bytes);
            $awaited = array_diff($names, ['close', 'quit']);
            if ($this->playsProxySql) {
                $isEarly = count($awaited) > (int) isset($this->answered[$id]);
                $bytes = $isEarly ? '' : str_replace('@@version_comment', "'(ProxySQL)'     ", $bytes);
            }
            $bytes = strtr($bytes, $this->replacements);
            // A statement's close has no reply to wait for.
            if (array_unique($names) !== ['close']) {
                $this->roundTrips += (int) isset($this->answered[$id]);
                unset($this->answered[$id]);
            }
            $this->trips = array_pad($this->trips, count($this->commands), $this->roundTrips);
        } elseif (isset($this->ungreeted[$id])) {
            unset($this->ungreeted[$id]);
            // CLIENT_SESSION_TRACK is the top bit of this byte.
            $at = strpos($bytes, "\0", 5) + 19;
            $bytes[$at] = $bytes[$at] & "\x7f";
        } elseif ($this->cutAt !== null) {
            $this->forward($peer, substr($bytes, 0, min($this->cutAt, intdiv(strlen($bytes), 2))));
            $this->cutAt = null;
            $this->close($id);
            $bytes = '';
        }
        $this->forward($peer, $bytes);
    }

    /** No bytes stand for a close. */
    private function forward(int $id, string $bytes): void
    {
        $this->inFlight->enqueue([hrtime(true) + $this->roundTrip / 2 * 1e9, $id, $bytes]);
    }

    /** Gives the names of the commands. */
    private function log(string $bytes): array
    {
        $names = [];
        while (strlen($bytes) > 4 && $bytes[3] === "\0" && count($this->commands) < self::LOG_LIMIT) {
            $size = unpack('V', $bytes)[1];
            $name = $names[] = self::COMMANDS[ord($bytes[4])] ?? 'other';
            $sql = in_array($name, ['query', 'prepare']) ? substr($bytes, 5, $size - 1) : '';
            $this->commands[] = trim("$name $sql");
            $bytes = substr($bytes, 4 + $size);
        }
        return $names;
    }

    private function close(int $id, bool $abruptly = false): void
    {
        // Without ext-sockets a reset is a plain close.
        if ($abruptly && extension_loaded('sockets')) {
            $socket = socket_import_stream($this->ends[$id][0]);
            socket_set_option($socket, SOL_SOCKET, SO_LINGER, ['l_onoff' => 1, 'l_linger' => 0]);
        }
        isset($this->ends[$id]) && fclose($this->ends[$id][0]);
        unset($this->ends[$id], $this->muted[$id], $this->answered[$id]);
    }
}
