<?php

declare(strict_types=1);

namespace RustPool\Bench;

use Illuminate\Foundation\Providers\FoundationServiceProvider;
use RustPool\Testing\{Account, Process};

/** Sets an application up on a site and logs in. Each method gives the request to time, which checks its response. */
final class Installer
{
    /** The whole framework, with its usual providers and its configuration cached, as in production. */
    public static function laravel(Site $site): \Closure
    {
        $home = temp_dir();
        $providers = array_map(static fn (string $part): string => "Illuminate\\$part\\{$part}ServiceProvider", [
            'Auth', 'Bus', 'Cache', 'Cookie', 'Database', 'Encryption', 'Filesystem', 'Mail', 'Pagination', 'Pipeline',
            'Queue', 'Redis', 'Session', 'Translation', 'Validation', 'View',
        ]);
        $providers[] = FoundationServiceProvider::class;
        $mysql = laravel_settings($site->account->dsn($site->relay->port));
        $mysql['options'] = [\PDO::ATTR_PERSISTENT => $site->contender === 'persistent'];
        $config = [
            'app' => ['env' => 'production', 'providers' => $providers],
            'database' => ['default' => 'mysql', 'connections' => ['mysql' => $mysql]],
            'logging' => ['default' => 'fpm', 'channels' => ['fpm' => ['driver' => 'errorlog']]],
        ];
        mkdir("$home/bootstrap/cache", recursive: true);
        file_put_contents("$home/bootstrap/cache/config.php", '<?php return ' . var_export($config, true) . ';');
        $site->start(env: ['APP_BASE_PATH' => $home]);
        return static function () use ($site): void {
            $ids = array_map(static fn (): int => mt_rand(1, 1000), range(1, 5));
            $users = json_decode($site->request(dirname(__DIR__) . '/scripts/laravel.php', ['ids' => $ids]), true);
            same(array_column($users, 'name'), array_map(static fn (int $id): string => "user $id", $ids));
        };
    }

    /** Laravel's database layer with nothing around it. */
    public static function capsule(Site $site): \Closure
    {
        $site->start();
        $query = ['as' => $site->contender === 'persistent' ? 'laravel-stock native' : 'laravel-new native'];
        $script = dirname(__DIR__) . '/scripts/request.php';
        return static fn () => same($site->request($script, $query + ['queries' => 5]), 'ok');
    }

    /** The first 30 headlines of a feed. */
    public static function tinyTinyRss(Site $site): \Closure
    {
        [$root, $account] = [self::unpack('tt-rss', 'php-php-gettext'), $site->account];
        $www = "$root/usr/share/tt-rss/www";
        self::replace("$root/etc/tt-rss/config.php", [
            "include_once('/etc/tt-rss/database.php');" => '',
            '$dbtype' => "'mysql'",
            '$dbserver' => "'127.0.0.1'",
            '$dbport' => (string) $site->relay->port,
            '$dbuser' => "'$account->name'",
            '$dbname' => "'$account->name'",
            '$dbpass' => "'" . Account::PASSWORD . "'",
            '%SELF_URL_PATH' => 'http://localhost/',
            "'/var/" => "'$root/var/",
            "'CHECK_FOR_UPDATES', true" => "'CHECK_FOR_UPDATES', false",
            "'LOG_DESTINATION', 'syslog'" => "'LOG_DESTINATION', ''",
        ]);
        if ($site->contender === 'persistent') {
            // It has no setting for this.
            self::replace("$www/classes/db.php", ["\tDB_PASS);" => "\tDB_PASS, [PDO::ATTR_PERSISTENT => true]);"]);
        }
        self::seed($account, 'ttrss_users', "$root/usr/share/dbconfig-common/data/tt-rss/install/mysql", [
            'ttrss_feeds (id, owner_uid, title, feed_url, last_updated)' =>
                numbers(10, "n + 1, 1, CONCAT('Feed ', n), CONCAT('http://localhost/', n), NOW()"),
            'ttrss_entries (id, title, guid, link, content, content_hash, updated, date_entered, date_updated)' =>
                numbers(500, "n + 1, CONCAT('Headline ', n), n, CONCAT('http://localhost/', n),
                    REPEAT('<p>Some words of an article.</p>', 20), SHA1(n), NOW() - INTERVAL n HOUR a,
                    NOW() - INTERVAL n HOUR b, NOW()"),
            // The caches are filled, as the feed updater leaves them.
            'ttrss_user_entries (ref_id, uuid, feed_id, owner_uid, tag_cache, label_cache)' =>
                numbers(500, "n + 1, '', n % 10 + 1, 1, 'news', '{\"no-labels\":1}'"),
        ]);
        $site->start($root);
        $login = ['op' => 'login', 'login' => 'admin', 'password' => 'password'];
        same($site->request("$www/public.php", [], $login), '');
        // The page that holds the token needs the JavaScript packages.
        $session = one($account->admin(), "SELECT data FROM ttrss_sessions WHERE id = '{$site->cookie('ttrss_sid')}'");
        preg_match('/csrf_token\|s:\d+:"(\w+)"/', base64_decode($session), $token);
        $form = ['op' => 'feeds', 'method' => 'view', 'feed' => 1, 'view_mode' => 'adaptive', 'order_by' => 'default'];
        $form += ['cat' => 'false', 'csrf_token' => $token[1]];
        return static fn () => contains($site->request("$www/backend.php", [], $form), '"Headline 290"');
    }

    /** The first 50 contacts of the address book. */
    public static function roundcube(Site $site): \Closure
    {
        [$root, $account] = [self::unpack('roundcube-core', 'php-pear'), $site->account];
        $home = "$root/var/lib/roundcube/";
        [$mailServer, $mailPort] = silent_listener();
        $login = "$account->name:" . Account::PASSWORD;
        $config = [
            'db_dsnw' => "mysql://$login@127.0.0.1:{$site->relay->port}/$account->name",
            'db_persistent' => $site->contender === 'persistent',
            'imap_host' => "127.0.0.1:$mailPort",
            'smtp_host' => "127.0.0.1:$mailPort",
        ];
        file_put_contents("$root/etc/roundcube/config.inc.php", '<?php $config = ' . var_export($config, true) . ';');
        symlink("$root/usr/share/php/PEAR.php", "{$home}program/lib/PEAR.php");
        self::seed($account, 'contacts', "$root/usr/share/roundcube/SQL/mysql.initial.sql", [
            'users (user_id, username, mail_host, language)' => "SELECT 1, 'user', '127.0.0.1', 'en_US'",
            'contacts (user_id, name, firstname, surname, email, vcard)' => numbers(200, "1,
                CONCAT('Ann Lee', 100 + n), 'Ann', CONCAT('Lee', 100 + n), CONCAT('ann', n, '@example.com'),
                CONCAT('BEGIN:VCARD\nVERSION:3.0\nN:Lee', 100 + n, ';Ann;;;\nFN:Ann Lee', 100 + n,
                    '\nEMAIL:ann', n, '@example.com\nEND:VCARD')"),
        ]);
        $site->start();
        same($site->request(dirname(__DIR__) . '/scripts/roundcube-login.php', ['home' => $home]), '');
        $query = ['_task' => 'addressbook', '_action' => 'list', '_source' => 0, '_remote' => 1];
        return static function () use ($site, $home, $query, $mailServer): void {
            contains($site->request("{$home}public_html/index.php", $query), 'Ann Lee149');
            [$callers, $none] = [[$mailServer], null];
            same(stream_select($callers, $none, $none, 0), 0, 'Connections to the mail server');
        };
    }

    /** Gives a directory that stands for `/`, with the packages' absolute links kept inside it. */
    private static function unpack(string ...$packages): string
    {
        $root = unpack_debs(...$packages);
        foreach (array_filter(explode("\n", Process::output(['find', $root, '-lname', '/*']))) as $link) {
            $target = $root . readlink($link);
            unlink($link);
            symlink($target, $link);
        }
        return $root;
    }

    /** @param array<string, string> $changes */
    private static function replace(string $path, array $changes): void
    {
        $text = (string) file_get_contents($path);
        foreach (array_keys($changes) as $old) {
            contains($text, $old);
        }
        file_put_contents($path, strtr($text, $changes));
    }

    /**
     * Loads the schema and the rows, unless another contender has made `$table`.
     *
     * @param array<string, string> $rows a query for each table
     */
    private static function seed(Account $account, string $table, string $schema, array $rows): void
    {
        $admin = $account->admin();
        if (!one($admin, "SHOW TABLES LIKE '$table'")) {
            $admin->exec((string) file_get_contents($schema));
            foreach ($rows as $into => $query) {
                $admin->exec("INSERT INTO $into $query");
            }
        }
    }
}
