<?php

declare(strict_types=1);

namespace RustPool\Soak;

use PDO;
use RustPool;

/** The application under the soak: it moves money, sometimes badly, and reports what it was told. */
final class Teller
{
    public const MAX = 3;
    public const ACCOUNTS = 20;

    /** The code of the last failed transfer. */
    public int $lastFailure = 0;
    private RustPool $pool;

    public function __construct(bool $emulate, private int $max = self::MAX, array $more = [])
    {
        $options = [
            'name' => 'soak',
            'timeout' => 2,
            'connect_timeout' => 0.5,
            'read_timeout' => 1,
            'keepalive' => 0.2,
            'max_lifetime' => 3,
        ];
        if (getenv('SHARING')) {
            // Nothing times out, so only a dead worker leaves a connection behind on the server.
            unset($options['connect_timeout'], $options['read_timeout']);
            $options += ['multiplex' => true, 'host_max' => $max];
        }
        $options += ['init' => 'SET innodb_lock_wait_timeout = 1', PDO::ATTR_EMULATE_PREPARES => $emulate];
        $this->pool = new RustPool(getenv('DSN'), $max, $more + $options);
    }

    /** "committed", "abandoned" or "failed". Anything else that can happen is thrown. */
    public function transfer(string $token): string
    {
        $dice = new \Random\Randomizer(new \Random\Engine\Mt19937(crc32($token)));
        $work = function (PDO $pdo) use ($token, $dice) {
            [$from, $to, $amount] = [
                $dice->getInt(1, self::ACCOUNTS),
                $dice->getInt(1, self::ACCOUNTS),
                $dice->getInt(1, 99),
            ];
            $reply = run($pdo, 'SELECT ?, @mess, @@time_zone', [$token])->fetch(PDO::FETCH_NUM);
            same($reply, [$token, null, 'SYSTEM'], 'reply');
            run($pdo, 'UPDATE accounts SET balance = balance - ? WHERE id = ?', [$amount, $from]);
            run($pdo, 'INSERT INTO ledger VALUES (?, ?, ?, ?)', [$token, $from, $to, $amount]);
            match ($dice->getInt(0, 40)) {
                0 => $pdo->exec('SET @mess = 1'),
                // With threads, these two would sway the memory that is measured.
                1 => PHP_ZTS || run($pdo, 'DO ?', [str_repeat('x', 1 << 20)]),
                2, 3 => PHP_ZTS || same(self::openSockets() <= $this->max, true, 'within $max'),
                default => null,
            };
            run($pdo, 'UPDATE accounts SET balance = balance + ? WHERE id = ?', [$amount, $to]);
        };
        try {
            $dice->getInt(0, 3) || $this->pool->with(fn (PDO $pdo) => self::checkSettings($pdo, $dice->getInt(0, 2)));
            $dice->getInt(0, 1) || $this->pool->with(fn (PDO $pdo) => self::checkInsertId($pdo, $token));
            if ($dice->getInt(0, 19) > 0) {
                $this->pool->transaction($work, 3);
                return 'committed';
            }
            $this->pool->with(fn (PDO $pdo) => [$pdo->beginTransaction(), $work($pdo)]);
            return 'abandoned';
        } catch (\PDOException $failure) {
            $this->lastFailure = $failure->errorInfo[1] ?? 0;
            return 'failed';
        }
    }

    /** Books a transfer, and ends the request by a fatal error before the commit. */
    public function crash(string $token): never
    {
        attempt(function () use ($token, &$pdo) {
            ($pdo = $this->pool->get())->beginTransaction();
            run($pdo, 'INSERT INTO ledger VALUES (?, 1, 2, 3)', [$token]);
        });
        ini_set('display_errors', '0');
        echo json_encode([$token => 'abandoned']);
        str_repeat('x', PHP_INT_MAX);
    }

    /** Two transfers at once. */
    public function transferBoth(string $token): array
    {
        $carrier = new RustPool(getenv('CARRIER_DSN'), 2);
        $tokens = ["$token-a" => "$token-a", "$token-b" => "$token-b"];
        $outcomes = attempt(fn () => $carrier->parallel(array_map(fn ($it) => fn () => $this->transfer($it), $tokens)));
        return (
            $outcomes instanceof \PDOException ? [] : ($outcomes instanceof \Throwable ? throw $outcomes : $outcomes)
        );
    }

    public function countSlots(): int
    {
        $this->pool->drain();
        $held = array_map(fn () => $this->pool->get(30), range(1, $this->max));
        array_map(fn (PDO $pdo) => $pdo->beginTransaction(), $held);
        return count(array_unique(array_map(id(...), $held)));
    }

    /** A borrower with one of three lists of settings. */
    private static function checkSettings(PDO $pdo, int $list): void
    {
        $list === 0 && $pdo->exec('USE information_schema');
        run($pdo, "SET time_zone = '+0$list:00'");
        $seen = run($pdo, "SELECT @@time_zone, DATABASE() = 'information_schema'")->fetch(PDO::FETCH_NUM);
        same($seen, ["+0$list:00", (int) ($list === 0)], 'settings');
    }

    private static function checkInsertId(PDO $pdo, string $token): void
    {
        $read = $pdo->prepare('SELECT token FROM visits WHERE id = LAST_INSERT_ID()');
        run($pdo, 'INSERT INTO visits (token) VALUES (?)', [$token]);
        usleep(500);
        same([$read->execute(), $read->fetchColumn()], [true, $token], 'insert id');
    }

    /** By the kernel's count, not the pool's. A socket in both lists was open between the two looks. */
    private static function openSockets(): int
    {
        $mine = array_map(fn ($fd) => @readlink($fd), glob('/proc/self/fd/*'));
        $pattern = sprintf('/^ *\d+: \S+ 0100007F:%04X(?: +\S+){6} (\d+)/m', getenv('RELAY_PORT'));
        preg_match_all($pattern, file_get_contents('/proc/self/net/tcp'), $found);
        return count(array_intersect(array_map(fn ($inode) => "socket:[$inode]", array_unique($found[1])), $mine));
    }
}
