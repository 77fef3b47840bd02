<?php

// Symfony's session handler holds a transaction throughout, while a second PDO does the work.

declare(strict_types=1);

use Symfony\Component\HttpFoundation\Session\Storage\Handler\PdoSessionHandler;

require 'Symfony/Component/HttpFoundation/autoload.php';

$dsn = (string) getenv('DSN');
$handler = new PdoSessionHandler($dsn);
if (isset($_GET['install'])) {
    $handler->createTable();
    exit('installed');
}
session_set_save_handler($handler);
session_id('visitor' . mt_rand(1, 1000));
session_start();
$pdo = new PDO($dsn);
$_SESSION['time'] = $pdo->query('SELECT NOW(6)')->fetchColumn();
usleep(10_000);
$pdo->query('SELECT NOW(6)')->fetchColumn() > $_SESSION['time'] || exit('wrong time');
session_write_close() || exit('not written');
// The rest of the request needs no session.
usleep(40_000);
echo 'ok';
