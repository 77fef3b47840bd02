<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Site};
use RustPool\Testing\Account;

/** The first 50 contacts of the address book. */
final class Roundcube implements App
{
    public function install(Site $site): \Closure
    {
        [$root, $account] = [Installer::unpack('roundcube-core', 'php-pear'), $site->account];
        $home = "$root/var/lib/roundcube/";
        [$mailServer, $mailPort] = silent_listener();
        $login = "$account->name:" . Account::PASSWORD;
        $config = [
            'db_dsnw' => "mysql://$login@127.0.0.1:$site->port/$account->name",
            'db_persistent' => $site->contender === 'persistent',
            'imap_host' => "127.0.0.1:$mailPort",
            'smtp_host' => "127.0.0.1:$mailPort",
        ];
        file_put_contents("$root/etc/roundcube/config.inc.php", '<?php $config = ' . var_export($config, true) . ';');
        symlink("$root/usr/share/php/PEAR.php", "{$home}program/lib/PEAR.php");
        Installer::seed($account, "$root/usr/share/roundcube/SQL/mysql.initial.sql", [
            'users (user_id, username, mail_host, language)' => "SELECT 1, 'user', '127.0.0.1', 'en_US'",
            'contacts (user_id, name, firstname, surname, email, vcard)' => numbers(200, "1,
                CONCAT('Ann Lee', 100 + n), 'Ann', CONCAT('Lee', 100 + n), CONCAT('ann', n, '@example.com'),
                CONCAT('BEGIN:VCARD\nVERSION:3.0\nN:Lee', 100 + n, ';Ann;;;\nFN:Ann Lee', 100 + n,
                    '\nEMAIL:ann', n, '@example.com\nEND:VCARD')"),
        ]);
        $site->start();
        same($site->request(dirname(__DIR__, 2) . '/scripts/roundcube-login.php', ['home' => $home]), '');
        $query = ['_task' => 'addressbook', '_action' => 'list', '_source' => 0, '_remote' => 1];
        return static function () use ($site, $home, $query, $mailServer): void {
            contains($site->request("{$home}public_html/index.php", $query), 'Ann Lee149');
            Installer::checkNoMail($mailServer);
        };
    }
}
