<?php

// Installs WordPress from the folder `www`, with ten more posts.

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- WordPress reads its state from this constant.
define('WP_INSTALLING', true);
require "$_GET[www]/wp-load.php";
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Blog', 'admin', 'admin@example.com', false, '', $_GET['password']);
foreach (range(1, 10) as $number) {
    $post = ['post_title' => "Post $number", 'post_content' => str_repeat('word ', 50), 'post_status' => 'publish'];
    wp_insert_post($post + ['post_author' => 1, 'post_date' => sprintf('2024-01-%02d 12:00:00', $number)]);
}
echo 'installed';
