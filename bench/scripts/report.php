<?php

// A page that knows nothing of the pool: `reads` sums, each over `rows` rows, with PDO or mysqli.

declare(strict_types=1);

[$port, $user, $password] = explode(' ', (string) getenv('LOGIN'));
$usesPdo = $_GET['driver'] === 'PDO';
$link = $usesPdo
    ? new PDO("mysql:host=127.0.0.1;port=$port;dbname=$user", $user, $password)
    : new mysqli('127.0.0.1', $user, $password, $user, (int) $port);
$rows = (int) $_GET['rows'];
for ($read = 0; $read < (int) $_GET['reads']; $read++) {
    $first = mt_rand(1, 1000);
    $last = $first + $rows - 1;
    $result = $link->query("SELECT SUM(id), MAX(MD5(note)) FROM orders WHERE id BETWEEN $first AND $last");
    $sum = $usesPdo ? $result->fetchColumn() : $result->fetch_column();
    (int) $sum === intdiv(($first + $last) * $rows, 2) || exit('wrong sum');
}
echo 'ok';
