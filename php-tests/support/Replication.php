<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** A primary with GTIDs, and one replica of it. */
final class Replication
{
    public readonly Server $primary;
    public readonly Server $replica;

    public function __construct(array $primaryFlags = [], array $replicaFlags = [])
    {
        $this->primary = Server::launch(...self::flags(), ...$primaryFlags);
        $this->replica = Server::launch(...self::flags(), ...['--read-only', ...$replicaFlags]);
        $this->primary->admin()->exec("CREATE USER copier IDENTIFIED BY 'x'; GRANT REPLICATION SLAVE ON *.* TO copier");
        $how = match (true) {
            !Server::isMySql() => 'MASTER_USE_GTID = slave_pos',
            Server::isMySql57() => 'MASTER_AUTO_POSITION = 1',
            default => 'MASTER_AUTO_POSITION = 1, GET_MASTER_PUBLIC_KEY = 1',
        };
        $this->onReplica("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {$this->primary->port},
            MASTER_USER = 'copier', MASTER_PASSWORD = 'x', $how; START SLAVE");
    }

    /** For a server with a binary log and GTIDs. */
    public static function flags(): array
    {
        $gtids = Server::isMySql() ? ['--gtid-mode=ON', '--enforce-gtid-consistency=ON', '--relay-log-recovery'] : [];
        return ['--log-bin=binlog', '--sync-binlog=0', '--log-bin-trust-function-creators', ...$gtids];
    }

    /** What the manual has an account get. */
    public static function grant(string $user): string
    {
        $grants = explode("\n", trim(snippets('sql', 'docs/replicas.md')[0]));
        return str_replace(' TO app', " TO $user", $grants[(int) Server::isMySql()]);
    }

    /** Its view `here` shows the port of the server that reads it, which the pool cannot tell from the SQL. */
    public function account(bool $seesFilters = true): Account
    {
        $account = $this->primary->account();
        $seesFilters && $account->admin()->exec(self::grant($account->name));
        $account->admin()->exec('CREATE FUNCTION own_port() RETURNS INT NO SQL RETURN @@port');
        $account->admin()->exec('CREATE VIEW here AS SELECT own_port() port');
        $this->catchUp();
        return $account;
    }

    /** With these a pool sends every read that it can to the replica. */
    public function options(?int $port = null): array
    {
        return ['replicas' => ['127.0.0.1:' . ($port ?? $this->replica->port)], 'replica_after' => 0];
    }

    public function catchUp(): void
    {
        [$variable, $wait] = Server::isMySql()
            ? ['@@global.gtid_executed', 'WAIT_FOR_EXECUTED_GTID_SET']
            : ['@@gtid_binlog_pos', 'MASTER_GTID_WAIT'];
        $position = one($this->primary->admin(), "SELECT $variable");
        same(one($this->replica->admin(), "SELECT $wait('$position', 100)"), 0, 'the replica has caught up');
    }

    /** Runs SQL in MariaDB's words, for which MySQL 8 has others. */
    public function onReplica(string $sql): void
    {
        $words = ['CHANGE MASTER' => 'CHANGE REPLICATION SOURCE', 'MASTER_' => 'SOURCE_', 'SLAVE' => 'REPLICA'];
        $this->replica->admin()->exec(Server::isMySql() && !Server::isMySql57() ? strtr($sql, $words) : $sql);
    }

    public function delay(int $seconds): void
    {
        $this->onReplica("STOP SLAVE; CHANGE MASTER TO MASTER_DELAY = $seconds; START SLAVE");
    }

    /**
     * Repeats `$read` until the replica has served it, as a busy machine can miss a deadline. It gives a row that
     * begins with a port. Gives the rest of that row.
     */
    public function served(callable $read): array
    {
        eventually(function () use ($read, &$row) {
            return (int) ($row = $read())[0] === $this->replica->port;
        }, 60);
        return array_slice($row, 1);
    }
}
