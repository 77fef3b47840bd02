<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use Illuminate\Foundation\Providers\FoundationServiceProvider;
use RustPool\Bench\Site;

/** The whole framework, with its usual providers and its configuration cached, as in production. */
final class Laravel implements App
{
    public function install(Site $site): \Closure
    {
        $home = temp_dir();
        $providers = array_map(static fn (string $part): string => "Illuminate\\$part\\{$part}ServiceProvider", [
            'Auth', 'Bus', 'Cache', 'Cookie', 'Database', 'Encryption', 'Filesystem', 'Mail', 'Pagination', 'Pipeline',
            'Queue', 'Redis', 'Session', 'Translation', 'Validation', 'View',
        ]);
        $providers[] = FoundationServiceProvider::class;
        $mysql = laravel_settings($site->account->dsn($site->port));
        $mysql['options'] = [\PDO::ATTR_PERSISTENT => $site->contender === 'persistent'];
        $config = [
            'app' => ['env' => 'production', 'providers' => $providers],
            'database' => ['default' => 'mysql', 'connections' => ['mysql' => $mysql]],
            'logging' => ['default' => 'fpm', 'channels' => ['fpm' => ['driver' => 'errorlog']]],
        ];
        mkdir("$home/bootstrap/cache", recursive: true);
        file_put_contents("$home/bootstrap/cache/config.php", '<?php return ' . var_export($config, true) . ';');
        $site->start(env: ['APP_BASE_PATH' => $home]);
        $script = dirname(__DIR__, 2) . '/scripts/laravel.php';
        return static function () use ($site, $script): void {
            $ids = array_map(static fn (): int => mt_rand(1, 1000), range(1, 5));
            $users = json_decode($site->request($script, ['ids' => $ids]), true);
            same(array_column($users, 'name'), array_map(static fn (int $id): string => "user $id", $ids));
        };
    }
}
