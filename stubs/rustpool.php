<?php

/** Declarations of the rustpool extension, for editors and analysers. Do not load this file. */

namespace {
    /** A handle on one of this process's pools. The pool outlives the object and the request. */
    class RustPool
    {
        /**
         * Meets the pool for exactly these arguments, or makes it. Does not wait for the network.
         *
         * @param string $dsn PDO's `mysql:` form, or a `mysql://` or `mariadb://` URL
         * @param int $max connections in this process, from 1 to 10,000
         * @param array<int|string, mixed> $options PDO attributes by number, the pool's options by name;
         *     `password` may be a `Closure(): string` if there is a `name`
         * @throws ValueError
         */
        public function __construct(
            #[\SensitiveParameter] string $dsn,
            int $max = 10,
            #[\SensitiveParameter] array $options = [],
        ) {
        }

        /**
         * Borrows a connection, waiting in turn if all are out. With `multiplex`, each call of the PDO waits instead.
         *
         * @param float|null $timeout seconds; 0 waits for no other borrower, INF for ever, null for `timeout`
         * @throws RustPool\TimeoutException
         * @throws PDOException if the server cannot be reached or refuses the login
         */
        public function get(?float $timeout = null): RustPool\Connection
        {
        }

        /**
         * Returns a connection without waiting for the server. Freeing it does the same.
         *
         * @throws ValueError if it is not from this pool
         */
        public function put(PDO $connection): void
        {
        }

        /**
         * Borrows, calls `$work`, and returns the connection whatever happens.
         *
         * @template T
         * @param callable(RustPool\Connection): T $work
         * @return T
         */
        public function with(callable $work): mixed
        {
        }

        /**
         * `with`, inside a transaction that a throw rolls back.
         *
         * @template T
         * @param callable(RustPool\Connection): T $work
         * @param int $attempts how often to try in all, after a deadlock or a lock wait timeout
         * @return T
         */
        public function transaction(callable $work, int $attempts = 1): mixed
        {
        }

        /**
         * Runs the tasks concurrently, each on its own connection. After a failure no task starts,
         * the running ones finish, and the first exception is thrown.
         *
         * @template K of array-key
         * @template T
         * @param iterable<K, callable(RustPool\Connection): T> $tasks
         * @return array<K, T>
         */
        public function parallel(iterable $tasks): array
        {
        }

        /** Opens a connection with the same settings outside the pool and `$max`. It closes when freed. */
        public function dedicated(): RustPool\Connection
        {
        }

        /** Opens connections until there are `$count`; by default half of `$max`, rounded up. */
        public function warm(?int $count = null): void
        {
        }

        /** Closes the idle connections now and the borrowed ones on return. The pool stays usable. */
        public function drain(): void
        {
        }

        /**
         * This pool in this process.
         *
         * @return array{
         *     max: int, open: int, idle: int, in_use: int, waiting: int, acquired: int, created: int,
         *     broken: int, timeouts: int, resets: int, leaks: int, statement_cache_hits: int,
         *     statement_cache_misses: int, wait_seconds: float, replica_reads?: int, replica_fallbacks?: int
         * }
         */
        public function stats(): array
        {
        }

        /** Prometheus text, summed over all processes of this system user. */
        public static function metrics(): string
        {
        }

        /**
         * The open connections of all processes of this system user.
         *
         * @return list<array{
         *     pool: string, pid: int, state: 'idle'|'in_use'|'opening', connection_id: ?int, seconds: float,
         *     taken_at: ?string, pinned_by: ?string, request: ?string, pinned_at: ?string
         * }>
         */
        public static function connections(): array
        {
        }

        /** What the option `audit` has found in all processes of this system user, as text for a person. */
        public static function report(): string
        {
        }

        /** Says how to suspend in an event loop that cannot be detected, until the request ends. */
        public static function setScheduler(?RustPool\Scheduler $scheduler): void
        {
        }
    }
}

namespace RustPool {
    /** A borrowed connection. Its driver's name is `mysql`. */
    class Connection extends \PDO
    {
        /** Connections come from a pool. */
        private function __construct()
        {
        }

        /**
         * Sends plain reads together, and waits once.
         *
         * @template Key of array-key
         * @param iterable<Key, string|array{0: string, 1?: array<array-key, mixed>|null}> $queries SQL, or SQL and
         *     its parameters
         * @return array<Key, \PDOStatement> executed and buffered
         * @throws \ValueError if one is not a plain read, before anything is sent
         * @throws \PDOException in every error mode
         */
        public function pipeline(iterable $queries): array
        {
        }
    }

    /** No connection or permit came in time. */
    class TimeoutException extends \PDOException
    {
    }

    /** Limits how many coroutines do something at once. First come, first served. */
    class Semaphore
    {
        /** @throws \ValueError if `$permits` is below 1 */
        public function __construct(int $permits)
        {
        }

        /**
         * Takes a permit.
         *
         * @param float|null $timeout seconds; null waits for ever
         * @throws TimeoutException
         */
        public function acquire(?float $timeout = null): void
        {
        }

        /** @throws \Error if no permit is out */
        public function release(): void
        {
        }

        /**
         * Takes a permit, calls `$work`, and releases it whatever happens.
         *
         * @template T
         * @param callable(): T $work
         * @return T
         */
        public function with(callable $work): mixed
        {
        }
    }

    /** What RustPool needs from an event loop. To cancel a wait, throw from `suspend` or `poll`. */
    interface Scheduler
    {
        /** Anything that stands for the running coroutine, or null where the caller must block. */
        public function current(): ?object;

        /** Suspends the running coroutine until `resume`. */
        public function suspend(): void;

        /** Continues a coroutine that is in `suspend`, at once or soon. */
        public function resume(object $coroutine): void;

        /**
         * Suspends the running coroutine until the stream is readable or the time has passed.
         * Only one coroutine is in here at a time.
         *
         * @param resource $stream not to be read or closed
         * @param float|null $timeout seconds; null is for ever
         */
        public function poll(mixed $stream, ?float $timeout): void;
    }

    /** The scheduler for Revolt, and so for amphp. */
    final class RevoltScheduler implements Scheduler
    {
        /** @throws \Error if revolt/event-loop cannot be loaded */
        public function __construct()
        {
        }

        /** @inheritDoc */
        public function current(): ?object
        {
        }

        /** @inheritDoc */
        public function suspend(): void
        {
        }

        /** @inheritDoc */
        public function resume(object $coroutine): void
        {
        }

        /** @inheritDoc */
        public function poll(mixed $stream, ?float $timeout): void
        {
        }
    }
}
