<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Site};
use RustPool\Testing\Account;

/** The first 30 headlines of a feed. */
final class TinyTinyRss implements App
{
    public function install(Site $site): \Closure
    {
        [$root, $account] = [Installer::unpack('tt-rss', 'php-php-gettext'), $site->account];
        $www = "$root/usr/share/tt-rss/www";
        Installer::replace("$root/etc/tt-rss/config.php", [
            "include_once('/etc/tt-rss/database.php');" => '',
            '$dbtype' => "'mysql'",
            '$dbserver' => "'127.0.0.1'",
            '$dbport' => (string) $site->port,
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
            Installer::replace("$www/classes/db.php", [
                "\tDB_PASS);" => "\tDB_PASS, [PDO::ATTR_PERSISTENT => true]);",
            ]);
        }
        Installer::seed($account, "$root/usr/share/dbconfig-common/data/tt-rss/install/mysql", [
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
}
