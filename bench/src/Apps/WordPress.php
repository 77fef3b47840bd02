<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Load, Site};
use RustPool\Testing\Account;

/** The front page with ten posts, for a visitor. */
final class WordPress implements App, UnderLoad
{
    private const PASSWORD = 'correct horse battery';

    private string $www;

    public function __construct(private bool $usesTls = false)
    {
        $this->www = Installer::unpack('wordpress', 'wordpress-theme-twentytwentythree') . '/usr/share/wordpress';
        copy(dirname(__DIR__, 2) . '/scripts/wordpress-config.php', "$this->www/wp-config.php");
    }

    public function install(Site $site): \Closure
    {
        $this->start($site);
        [$script, $query, $expected] = $this->frontPage();
        return static fn () => same(preg_match($expected, $page = $site->request($script, $query)), 1, $page);
    }

    public function load(Site $site): Load
    {
        $this->start($site);
        $site->disconnect();
        return new Load($site->account, $site->fpm, ...$this->frontPage());
    }

    /** The first site of a database also installs it. */
    public function start(Site $site): void
    {
        $site->start(env: [
            'DB_HOST' => ($site->contender === 'persistent' ? 'p:' : '') . "127.0.0.1:$site->port",
            'DB_NAME' => $site->account->name,
            'DB_USER' => $site->account->name,
            'DB_PASSWORD' => Account::PASSWORD,
            'DB_FLAGS' => (string) ($this->usesTls ? MYSQLI_CLIENT_SSL : 0),
        ]);
        if (Installer::isEmpty($site->account)) {
            $script = dirname(__DIR__, 2) . '/scripts/wordpress-install.php';
            same($site->request($script, ['www' => $this->www, 'password' => self::PASSWORD]), 'installed');
        }
    }

    /** @return array{string, array<string, int|string>, string} its script, its query, and a pattern for it */
    private function frontPage(): array
    {
        return ["$this->www/index.php", [], '~Post 10<.*Post 2<.*</html>~s'];
    }

    public function logIn(Site $site): void
    {
        $site->request("$this->www/wp-login.php", [], ['log' => 'admin', 'pwd' => self::PASSWORD]);
        contains($site->request("$this->www/index.php", []), 'Howdy, ');
    }

    /** Adds a comment to the first post. */
    public function write(Site $site, string $text): void
    {
        same($site->request("$this->www/wp-comments-post.php", [], ['comment_post_ID' => 1, 'comment' => $text]), '');
    }

    /** @return array<string, string> the first is the one that was written to */
    public function pages(Site $site): array
    {
        $queries = [
            'a post' => ['p' => 1],
            'the front page' => [],
            'its second page' => ['paged' => 2],
            'a search' => ['s' => 'word'],
            'the feed' => ['feed' => 'rss2'],
        ];
        return array_map(fn (array $query): string => $site->request("$this->www/index.php", $query), $queries);
    }
}
