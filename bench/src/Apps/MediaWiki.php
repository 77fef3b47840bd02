<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Site};
use RustPool\Testing\Account;

/** The main page, for a visitor. */
final class MediaWiki implements App
{
    private const PASSWORD = 'correct horse battery';
    private const EXTENSIONS = ['apcu', 'simplexml', 'xmlreader'];

    private string $www;

    public function __construct()
    {
        $this->www = Installer::unpack('mediawiki', 'mediawiki-classes') . '/usr/share/mediawiki';
    }

    public function install(Site $site): \Closure
    {
        $this->start($site);
        $query = ['title' => 'Main_Page'];
        return fn () => contains($site->request("$this->www/index.php", $query), 'has been installed');
    }

    /** The first site of a database also installs it, with its own php.ini. */
    public function start(Site $site): void
    {
        $account = $site->account;
        $site->start(extensions: self::EXTENSIONS, env: [
            'DB_HOST' => ($site->contender === 'persistent' ? 'p:' : '') . "127.0.0.1:$site->port",
            'DB_NAME' => $account->name,
            'DB_USER' => $account->name,
            'DB_PASSWORD' => Account::PASSWORD,
            'MW_CONFIG_FILE' => dirname(__DIR__, 2) . '/scripts/mediawiki-settings.php',
            'MW_INSTALL_PATH' => $this->www,
            'WIKI_CACHE' => dirname($this->www),
        ]);
        if (Installer::isEmpty($account)) {
            $site->runScript("$this->www/maintenance/install.php", [
                "--dbserver=127.0.0.1:$site->port", "--dbname=$account->name", "--dbuser=$account->name",
                '--dbpass=' . Account::PASSWORD, '--confpath=' . temp_dir(), '--server=http://localhost',
                '--pass=' . self::PASSWORD, 'Wiki', 'Admin',
            ]);
        }
    }

    public function logIn(Site $site): void
    {
        $form = ['username' => 'Admin', 'password' => self::PASSWORD, 'loginreturnurl' => 'http://localhost/'];
        $answer = $this->api($site, 'clientlogin', $form + ['logintoken' => $this->token($site, 'login')]);
        same($answer['clientlogin']['status'] ?? $answer, 'PASS');
    }

    /** Adds a section to an article, as the user who has logged in. */
    public function write(Site $site, string $text): void
    {
        $form = ['title' => 'Notes', 'appendtext' => "\n\n$text [[Main Page]] [[Category:Tests]]", 'assert' => 'user'];
        $answer = $this->api($site, 'edit', $form + ['token' => $this->token($site, 'csrf')]);
        same($answer['edit']['result'] ?? $answer, 'Success');
    }

    /** @return array<string, string> the first is the one that was written to */
    public function pages(Site $site): array
    {
        $queries = [
            'an article' => ['title' => 'Notes'],
            'its history' => ['title' => 'Notes', 'action' => 'history'],
            'the links to one' => ['title' => 'Special:WhatLinksHere/Main_Page'],
            'all pages' => ['title' => 'Special:AllPages'],
            'a category' => ['title' => 'Category:Tests'],
        ];
        return array_map(fn (array $query): string => $site->request("$this->www/index.php", $query), $queries);
    }

    private function token(Site $site, string $type): string
    {
        return $this->api($site, 'query', ['meta' => 'tokens', 'type' => $type])['query']['tokens']["{$type}token"];
    }

    /**
     * @param array<string, string> $form
     * @return array<string, mixed>
     */
    private function api(Site $site, string $action, array $form): array
    {
        $answer = $site->request("$this->www/api.php", [], $form + ['action' => $action, 'format' => 'json']);
        return json_decode($answer, true) ?? throw new \RuntimeException($answer);
    }
}
