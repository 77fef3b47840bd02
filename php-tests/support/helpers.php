<?php

declare(strict_types=1);

use RustPool\Testing\{Account, Process, Server};

function sandbox(): string
{
    return getenv('RUSTPOOL_SANDBOX') ?: throw new RuntimeException('No sandbox: run this with make');
}

function temp_dir(): string
{
    mkdir($path = sandbox() . '/' . bin2hex(random_bytes(4)));
    return $path;
}

/** Where `install-packages.sh` puts what it does not install. */
function downloads(): string
{
    return (getenv('TOOLS') ?: getenv('HOME') . '/.cache/rustpool') . '/debs';
}

/** The command of PHP's own run-tests.php, to which further flags and the paths are added. */
function phpt_runner(bool $usesValgrind): array
{
    $flags = ['-q', '--show-diff', '--no-progress', '--no-color', '--set-timeout', getenv('TEST_TIMEOUT') ?: '300'];
    if ($usesValgrind) {
        $flags = [...$flags, '-m', '-d', 'pcre.jit=0', '--set-timeout', '1200'];
        putenv(
            'VALGRIND_OPTS=--suppressions=' . dirname(__DIR__) . '/valgrind.supp --leak-check=full --num-callers=40'
            . ' --show-leak-kinds=definite --keep-debuginfo=yes --child-silent-after-fork=yes --max-stackframe=200000'
            . ' --trace-children-skip=*/setpriv',
        );
        putenv('RUSTPOOL_VALGRIND=1');
    }
    $extensions = trim(Process::output([getenv('PHP_CONFIG'), '--extension-dir']));
    [$stock] = [...glob("$extensions/build/run-tests.php"), ...glob(PHP_PREFIX . '/lib/php/build/run-tests.php')];
    // It runs some tests again after a failure, and then does not show what went wrong the first time.
    $runner = temp_dir() . '/run-tests.php';
    file_put_contents($runner, str_replace('goto retry;', '', file_get_contents($stock)));
    return [PHP_BINARY, $runner, '-p', PHP_BINARY, ...$flags];
}

/** Unpacks downloaded packages, and gives their root. */
function unpack_debs(string ...$packages): string
{
    [$root, $debs] = [temp_dir(), downloads()];
    foreach ($packages as $package) {
        $deb = glob("$debs/{$package}_*.deb")[0] ?? throw new RuntimeException("No $package: run this with make");
        Process::output(['dpkg', '-x', $deb, $root]);
    }
    return $root;
}

/** Below the ephemeral range, so that no client takes it while its server is down. */
function free_port(): int
{
    do {
        $port = random_int(15000, 30000);
    } while (!@stream_socket_server("tcp://127.0.0.1:$port"));
    return $port;
}

/** A socket that takes connections and never says a word, and its port. */
function silent_listener(): array
{
    $listener = stream_socket_server('tcp://127.0.0.1:0');
    return [$listener, (int) explode(':', stream_socket_get_name($listener, false))[1]];
}

function account(string $limits = ''): Account
{
    return Server::shared()->account($limits);
}

function one(PDO|mysqli $link, string $sql): mixed
{
    return $link instanceof PDO ? $link->query($sql)->fetchColumn() : $link->query($sql)->fetch_column();
}

function id(PDO|mysqli $link): int
{
    return (int) one($link, 'SELECT CONNECTION_ID()');
}

/** `id`, without the pin that this causes under `multiplex`. */
function present_id(PDO $pdo): int
{
    // MySQL 8 warns about the other.
    $schema = Server::isMySql() && !Server::isMySql57() ? 'performance_schema' : 'information_schema';
    return (int) one($pdo, "SELECT id FROM $schema.processlist WHERE info LIKE '%" . bin2hex(random_bytes(8)) . "%'");
}

function run(PDO $pdo, string $sql, ?array $parameters = null): PDOStatement
{
    $statement = $pdo->prepare($sql);
    $statement->execute($parameters);
    return $statement;
}

/** A mysqli link must have sent no command yet. mysqlnd counts the packets of a login that it makes itself. */
function is_pooled(PDO|mysqli $link): bool
{
    if ($link instanceof PDO) {
        return str_starts_with($link->getAttribute(PDO::ATTR_CLIENT_VERSION), 'rustpool');
    }
    return (int) $link->get_connection_stats()['packets_sent'] === 0;
}

/** A counter or gauge of the whole server. */
function server_status(PDO $admin, string $name): int
{
    return (int) $admin->query("SHOW GLOBAL STATUS LIKE '$name'")->fetchColumn(1);
}

/** A query of `$count` rows, up to a million, with a column `n` that counts from 0. */
function numbers(int $count, string $columns = 'n'): string
{
    $digits = 'SELECT 0 d UNION SELECT ' . implode(' UNION SELECT ', range(1, 9));
    $places = range(0, strlen((string) ($count - 1)) - 1);
    $sum = implode(' + ', array_map(fn ($place) => "d$place.d * " . 10 ** $place, $places));
    $tables = implode(', ', array_map(fn ($place) => "($digits) d$place", $places));
    return "SELECT $columns FROM (SELECT $sum n FROM $tables) numbers WHERE n < $count";
}

/** Has a rival deadlock with whoever holds row 1 of `$table` and then wants row 2, and win. */
function deadlock_rival(Account $account, string $table): Process
{
    // The server spares the transaction that has changed more rows.
    $code = '$pdo = (new RustPool(getenv("DSN")))->get();
        $pdo->exec("CREATE TEMPORARY TABLE weight (n INT); BEGIN; INSERT INTO weight " . numbers(100));
        $pdo->exec("SELECT * FROM TABLE_NAME WHERE id = 2 FOR UPDATE");
        echo "ready\n";
        $pdo->exec("SELECT * FROM TABLE_NAME WHERE id = 1 FOR UPDATE; COMMIT");';
    $command = Process::php(str_replace('TABLE_NAME', $table, $code));
    $rival = new Process($command, null, ['DSN' => $account->dsn()]);
    same($rival->readLine(), 'ready');
    return $rival;
}

/** A process's resident kilobytes, descriptors and threads. */
function footprint(int|string $pid = 'self'): array
{
    preg_match('/RssAnon:\s+(\d+).*Threads:\s+(\d+)/s', file_get_contents("/proc/$pid/status"), $found);
    return ['memory' => (int) $found[1], 'fds' => count(scandir("/proc/$pid/fd")), 'threads' => (int) $found[2]];
}

/** The value of one series of `RustPool::metrics()`. */
function metric(string $series, ?string $text = null): ?float
{
    $found = preg_match('/^rustpool_' . preg_quote($series, '/') . ' (\S+)$/m', $text ?? RustPool::metrics(), $match);
    return $found ? (float) $match[1] : null;
}

/** For --SKIPIF--. Debian's PHP has all but threads, so there a missing one fails the test instead. */
function needs(string $what): void
{
    if ($what === 'threads') {
        exit(PHP_ZTS ? '' : 'skip this build of PHP has no threads');
    }
    $isThere = $what === 'fpm' ? shell_exec('command -v ' . RustPool\Testing\Fpm::binary()) : extension_loaded($what);
    $isThere = $isThere || is_file(PHP_EXTENSION_DIR . "/$what.so");
    if (!$isThere && !str_starts_with(PHP_BINARY, '/usr/bin/')) {
        exit("skip this build of PHP has no $what");
    }
}

/** The rows of `RustPool::connections()` for pools of this name, with these keys. */
function listed(string $pool, string ...$keys): array
{
    $rows = array_filter(RustPool::connections(), fn ($row) => $row['pool'] === $pool);
    return array_map(fn ($row) => array_map(fn ($key) => $row[$key], $keys), array_values($rows));
}

/** Sends the error log to a new file. Gives a function that takes the lines since its last call, without their time. */
function capture_log(): Closure
{
    ini_set('error_log', $path = temp_dir() . '/log');
    $log = fopen($path, 'a+');
    return fn () => preg_replace('/^\[.*?\] /', '', array_filter(explode("\n", stream_get_contents($log))));
}

/** The code blocks of one language in a Markdown file, or in its section with this heading. */
function snippets(string $language, string $file, ?string $heading = null): array
{
    $text = file_get_contents(str_starts_with($file, '/') ? $file : __DIR__ . "/../../$file");
    $text = $heading === null ? $text : explode("\n## ", explode("\n## $heading\n", $text)[1])[0];
    preg_match_all("/```$language\n(.*?)```/s", $text, $found);
    return $found[1];
}
