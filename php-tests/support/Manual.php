<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** The README, the docs and the examples of a source tree, run on the build that is loaded. */
final class Manual
{
    public function __construct(private string $root = __DIR__ . '/../..')
    {
    }

    /** The paths of its Markdown files. */
    public function pages(): array
    {
        return [...glob("$this->root/*.md"), ...glob("$this->root/docs/*.md")];
    }

    /** Runs each block of PHP against the shared server. */
    public function runSnippets(): void
    {
        $account = account();
        $account->admin()->exec("CREATE TABLE users (name TEXT); INSERT INTO users VALUES ('first')");
        $account->addDatabase('_1');
        [$port, $name, $password] = [$account->server->port, $account->name, Account::PASSWORD];
        file_put_contents($secret = temp_dir() . '/secret', "$password\n");
        $local = [
            '/host=(?!\$)[^;]*/' => "host=127.0.0.1;port=$port", "/'shop\.cluster.*?'/" => "'localhost:$port'",
            "/'host' => .*?,/" => "'host' => '127.0.0.1', 'port' => $port,",
            "/(dbname=|'dbname' => '|user=|'user' => ')\K(test|shop|app)/" => $name,
            "/(password=|'password' => ')\Ksecret/" => $password,
            '~/run/secrets/db~' => $secret, '~/etc/ssl/rds/[^"]*~' => Certificates::path('ca.pem'),
            "/^('pool' => .*)/s" => '$laravel = laravel(getenv("DSN"), true, [$1])->getConnection();',
        ];
        $before = 'require "' . __DIR__ . '/frameworks.php";
            load_framework("Doctrine/DBAL");
            [$pool, $tenant, $secret] = [new RustPool(getenv("DSN")), 1, "' . $password . '"];
            $tokens = new class ($secret) {
                function __construct(public $token) {}
                function createToken(string $endpoint, string $region, string $user) { return $this->token; }
            };';
        // What an example has made must work.
        $after = '$used = match (true) {
                isset($laravel) => $laravel->getPdo(),
                isset($db) => $db->getNativeConnection(),
                isset($config) => Doctrine\DBAL\DriverManager::getConnection(
                    ["driver" => "pdo_mysql", "host" => "127.0.0.1", ...json_decode(getenv("LOGIN"), true)],
                    $config,
                )->getNativeConnection(),
                default => $pool->get(),
            };
            echo "\n", $used::class, " ", one($used, "SELECT DATABASE()");';
        $env = ['DSN' => $account->dsn()];
        $env['LOGIN'] = json_encode(['port' => $port, 'dbname' => $name, 'user' => $name, 'password' => $password]);

        // Those on threads need a worker's loop, and have a test of their own.
        $pages = preg_grep('/threads\.md$/', $this->pages(), PREG_GREP_INVERT);
        $snippets = array_merge(...array_map(fn (string $page) => snippets('php', $page), $pages));
        same(count($snippets) >= 10, true);
        $before = 'chdir(' . var_export($this->root, true) . "); $before";
        foreach ($snippets as $snippet) {
            $code = preg_replace(array_keys($local), $local, $snippet);
            $isLocal = substr_count($code, 'mysql:') <= substr_count($code, "$port");
            same($isLocal, true, "leads to another server: $code");
            $output = Process::output(Process::php("$before $code $after"), $env);
            same(strrchr($output, "\n"), "\nRustPool\Connection $name", $code);
            lacks($output, 'Warning');
        }
    }

    /** The output of a script in examples/, which must succeed. */
    public function runExample(string $name, array $ini = [], array $env = []): string
    {
        return Process::output([PHP_BINARY, ...Process::iniFlags($ini), "$this->root/examples/$name.php"], $env);
    }

    /** Each runtime's example runs 8 tasks on 4 connections. */
    public function runExampleOf(string $runtime): void
    {
        $ini = $runtime === 'revolt' ? ['auto_prepend_file' => __DIR__ . '/revolt.php'] : Runtime::ini($runtime);
        $script = ['builtin' => 'parallel', 'custom' => 'scheduler'][$runtime] ?? $runtime;
        // If one login is late, three connections finish all tasks.
        eventually(function () use ($script, $ini) {
            $output = $this->runExample($script, $ini, ['DSN' => account()->dsn()]);
            same(preg_match_all('/^task \d: connection (\d+)$/m', $output, $found), 8, $output);
            $connections = count(array_unique($found[1]));
            same($connections <= 4, true, $output);
            return $connections === 4;
        });
    }
}
