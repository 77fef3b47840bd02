<?php

// Starts a Roundcube session for user 1 as its login does, but without asking an IMAP server.

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- Roundcube reads its place from this constant.
define('INSTALL_PATH', $_GET['home']);
require INSTALL_PATH . 'program/include/iniset.php';

$roundcube = rcmail::get_instance();
$roundcube->set_user(new rcube_user(1));
$roundcube->session->remove('temp');
$_SESSION['user_id'] = 1;
$_SESSION['username'] = $roundcube->user->get_username();
$_SESSION['password'] = $roundcube->encrypt('password');
$_SESSION['login_time'] = time();
$roundcube->session->regenerate_id(false);
$roundcube->session->set_auth_cookie();
