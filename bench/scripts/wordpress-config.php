<?php

// wp-config.php for a site that calls nobody: no HTTP, no mail and no cron.

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- WordPress reads its settings from constants.
foreach (['DB_HOST', 'DB_NAME', 'DB_USER', 'DB_PASSWORD'] as $name) {
    define($name, getenv($name));
}
define('DB_CHARSET', 'utf8');
define('DB_COLLATE', '');
define('MYSQL_CLIENT_FLAGS', (int) getenv('DB_FLAGS'));
define('WP_HOME', 'http://localhost');
define('WP_SITEURL', 'http://localhost');
define('WP_DEFAULT_THEME', 'twentytwentythree');
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';

$refusals = [
    'pre_http_request' => static fn (): WP_Error => new WP_Error('off', 'HTTP is off'),
    'pre_wp_mail' => static fn (): bool => true,
    'redirect_canonical' => static fn (): bool => false,
];
foreach ($refusals as $hook => $refusal) {
    $GLOBALS['wp_filter'][$hook] = [10 => [['function' => $refusal, 'accepted_args' => 0]]];
}
$_SERVER += ['HTTP_HOST' => 'localhost', 'REQUEST_URI' => '/index.php', 'REMOTE_ADDR' => '127.0.0.1'];

require_once ABSPATH . 'wp-settings.php';
