<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Site};
use RustPool\Testing\Account;

/** The first 10 mailboxes and aliases of a domain. */
final class PostfixAdmin implements App
{
    private const ADMIN = 'admin@example.com';
    private const PASSWORD = 'password12';

    public function install(Site $site): \Closure
    {
        $root = Installer::unpack('postfixadmin');
        $www = "$root/usr/share/postfixadmin/public";
        [$mailServer, $mailPort] = silent_listener();
        self::configure($site, $root, $mailPort);
        $site->start();
        if (Installer::isEmpty($site->account)) {
            contains($site->request("$www/upgrade.php", []), 'Updating database');
            self::seed($site->account);
        }
        self::logIn($site, $www);
        return static function () use ($site, $www, $mailServer): void {
            $page = $site->request("$www/list-virtual.php", ['domain' => 'example.com']);
            contains($page, 'Ann Lee109');
            contains($page, 'team109@example.com');
            Installer::checkNoMail($mailServer);
        };
    }

    private static function configure(Site $site, string $root, int $mailPort): void
    {
        // The two files that Debian's installation and the administrator write.
        $database = [
            'dbtype' => 'mysqli',
            'dbserver' => '127.0.0.1',
            'dbname' => $site->account->name,
            'dbuser' => $site->account->name,
            'dbpass' => Account::PASSWORD,
        ];
        $local = [
            'database_port' => $site->port,
            'smtp_server' => '127.0.0.1',
            'smtp_port' => $mailPort,
            // It would ask the DNS about the domain of each address that it validates.
            'emailcheck_resolve_domain' => 'NO',
        ];
        $etc = "$root/etc/postfixadmin";
        file_put_contents("$etc/dbconfig.inc.php", '<?php extract(' . var_export($database, true) . ');');
        file_put_contents("$etc/config.local.php", '<?php $CONF = ' . var_export($local, true) . ' + $CONF;');
        if ($site->contender === 'persistent') {
            // It has no setting for this.
            Installer::replace("$root/usr/share/postfixadmin/functions.inc.php", [
                'PDO::ATTR_TIMEOUT => 5,' => 'PDO::ATTR_TIMEOUT => 5, PDO::ATTR_PERSISTENT => true,',
            ]);
        }
    }

    private static function seed(Account $account): void
    {
        $admin = self::ADMIN;
        // Its default scheme, md5crypt.
        $hash = crypt(self::PASSWORD, '$1$saltsalt$');
        Installer::insert($account, [
            'admin (username, password, superadmin, active)' => "SELECT '$admin', '$hash', 1, 1",
            'domain_admins (username, domain, active)' => "SELECT '$admin', 'ALL', 1",
            'domain (domain, description, transport, active)' => "SELECT 'example.com', 'Example', 'virtual', 1",
            'mailbox (username, password, name, maildir, local_part, domain, active)' => numbers(50, "
                CONCAT('ann', 100 + n, '@example.com'), '$hash', CONCAT('Ann Lee', 100 + n),
                CONCAT('example.com/ann', 100 + n, '/'), CONCAT('ann', 100 + n), 'example.com', 1"),
        ]);
        // Each mailbox has an alias to itself, as the application gives it. A second one forwards to it.
        Installer::insert($account, [
            'alias (address, goto, domain, active)' => "SELECT username, username, domain, 1 FROM mailbox
                UNION SELECT REPLACE(username, 'ann', 'team'), username, domain, 1 FROM mailbox",
        ]);
    }

    private static function logIn(Site $site, string $www): void
    {
        $page = $site->request("$www/login.php", []);
        same(preg_match('/name="token" value="(\w+)"/', $page, $token), 1, "A token in $page");
        $form = ['fUsername' => self::ADMIN, 'fPassword' => self::PASSWORD, 'lang' => 'en', 'token' => $token[1]];
        same($site->request("$www/login.php", [], $form), '');
    }
}
