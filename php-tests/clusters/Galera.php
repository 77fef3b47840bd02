<?php

declare(strict_types=1);

namespace RustPool\Clusters;

use RustPool\Testing\Server;

/** A cluster of three MariaDB nodes on loopback. The first founds it, so it must not be restarted. */
final class Galera
{
    /** @var list<Server> */
    public readonly array $nodes;

    public function __construct()
    {
        putenv('PATH=' . __DIR__ . ':' . getenv('PATH'));
        $founder = free_port();
        $this->nodes = [
            self::launch($founder, ''),
            self::launch(free_port(), "127.0.0.1:$founder"),
            self::launch(free_port(), "127.0.0.1:$founder"),
        ];
        $this->awaitAll();
    }

    public static function status(Server $node, string $name): mixed
    {
        return attempt(fn () => $node->admin()->query("SHOW STATUS LIKE 'wsrep_$name'")->fetchColumn(1));
    }

    /** Cuts a node off from the others, or lets it back. Clients still reach it. */
    public static function isolate(Server $node, bool $isOn = true): void
    {
        $node->admin()->exec("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=" . (int) $isOn . "'");
    }

    /** Waits until all three are in the cluster, and have its data. */
    public function awaitAll(): void
    {
        foreach ($this->nodes as $node) {
            $state = fn () => [self::status($node, 'cluster_size'), self::status($node, 'local_state_comment')];
            eventually(fn () => $state() === ['3', 'Synced'], 120);
        }
    }

    private static function launch(int $port, string $peer): Server
    {
        $options = [
            'gcache.size=32M',
            "gmcast.listen_addr=tcp://127.0.0.1:$port",
            'ist.recv_addr=127.0.0.1:' . free_port(),
            // A lost node is given up after 3 s instead of 5.
            'evs.suspect_timeout=PT3S',
        ];
        return Server::launch(
            '--wsrep-on',
            '--wsrep-provider=/usr/lib/galera/libgalera_smm.so',
            "--wsrep-cluster-address=gcomm://$peer",
            "--wsrep-node-address=127.0.0.1:$port",
            "--wsrep-node-name=node$port",
            '--wsrep-provider-options=' . implode(';', $options),
            '--wsrep-sst-method=copy',
            '--binlog-format=ROW',
            '--innodb-autoinc-lock-mode=2',
            '--log-bin-trust-function-creators',
        );
    }
}
