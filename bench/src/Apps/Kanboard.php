<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Load, Site};
use RustPool\Testing\Account;

/** The board of a project with 20 tasks. */
final class Kanboard implements App, UnderLoad
{
    private const PROJECT = '1';
    private const TASKS = 20;
    private const BOARD = ['controller' => 'BoardViewController', 'action' => 'show', 'project_id' => self::PROJECT];

    /** @var resource */
    private mixed $mailServer;
    private int $mailPort;

    public function __construct()
    {
        [$this->mailServer, $this->mailPort] = silent_listener();
    }

    public function install(Site $site): \Closure
    {
        $script = $this->start($site);
        return function () use ($site, $script): void {
            $page = $site->request($script, self::BOARD);
            contains($page, 'Task 119');
            same(substr_count($page, 'class="task-board-title"'), self::TASKS, 'Tasks on the board');
            Installer::checkNoMail($this->mailServer);
        };
    }

    public function load(Site $site): Load
    {
        $script = $this->start($site);
        // PHP's lock on a session would let only one request run at a time.
        $visitors = [];
        foreach ($site->fpm->workers() as $worker) {
            $site->forgetCookies();
            self::logIn($site, dirname($script));
            $visitors[] = $site->serverVariables($script);
        }
        $site->disconnect();
        return new Load($site->account, $site->fpm, $script, self::BOARD, '~Task 119.*</html>~s', $visitors);
    }

    /** Logs in, and gives the script. */
    private function start(Site $site): string
    {
        $root = Installer::unpack('kanboard', ...self::libraries());
        $www = "$root/usr/share/kanboard";
        self::configure($site, $root, $this->mailPort);
        $site->start(extensions: ['gd', 'simplexml'], ini: ['include_path' => "$root/usr/share/php"]);
        if (Installer::isEmpty($site->account)) {
            same($site->request(dirname(__DIR__, 2) . '/scripts/kanboard-seed.php', ['www' => $www]), self::PROJECT);
        }
        self::logIn($site, $www);
        return "$www/index.php";
    }

    /** @return list<string> the packages' names */
    private static function libraries(): array
    {
        $lines = file(dirname(__DIR__, 2) . '/kanboard-libraries.txt', FILE_IGNORE_NEW_LINES);
        return array_values(preg_grep('/^[^#]/', $lines));
    }

    private static function configure(Site $site, string $root, int $mailPort): void
    {
        $www = "$root/usr/share/kanboard";
        // Debian's autoloader names the libraries by absolute paths.
        Installer::replace("$www/vendor/autoload.php", ["'/usr/share/php/" => "'$root/usr/share/php/"]);
        $config = "$root/etc/kanboard/config.php";
        Installer::replace($config, [
            "'/var/" => "'$root/var/",
            "'MAIL_TRANSPORT', 'sendmail'" => "'MAIL_TRANSPORT', 'smtp'",
        ]);
        $settings = [
            'DB_DRIVER' => 'mysql',
            'DB_HOSTNAME' => '127.0.0.1',
            'DB_PORT' => $site->port,
            'DB_NAME' => $site->account->name,
            'DB_USERNAME' => $site->account->name,
            'DB_PASSWORD' => Account::PASSWORD,
            'MAIL_SMTP_HOSTNAME' => '127.0.0.1',
            'MAIL_SMTP_PORT' => $mailPort,
            // Its default is the directory of plugins on the internet.
            'PLUGIN_API_URL' => "http://127.0.0.1:$mailPort/",
        ];
        foreach ($settings as $name => $value) {
            file_put_contents($config, "\ndefine('$name', " . var_export($value, true) . ');', FILE_APPEND);
        }
        if ($site->contender === 'persistent') {
            // Its database library has this option, but it has no setting for it.
            Installer::replace("$www/app/ServiceProvider/DatabaseProvider.php", [
                "=> 'utf8mb4'," => "=> 'utf8mb4', 'persistent' => true,",
            ]);
        }
    }

    private static function logIn(Site $site, string $www): void
    {
        $page = $site->request("$www/index.php", ['controller' => 'AuthController', 'action' => 'login']);
        same(preg_match('/name="csrf_token" value="(\w+)"/', $page, $token), 1, "A token in $page");
        $form = ['username' => 'admin', 'password' => 'admin', 'csrf_token' => $token[1]];
        same($site->request("$www/index.php", ['controller' => 'AuthController', 'action' => 'check'], $form), '');
    }
}
