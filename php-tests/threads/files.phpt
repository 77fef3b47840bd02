--TEST--
A relative path is that of the thread's own working directory
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('threads');
?>
--FILE--
<?php
use RustPool\Testing\{Certificates, ThreadHost};

require __DIR__ . '/../support/bootstrap.php';


$account = account();
$account->admin()->exec('SET GLOBAL local_infile = 1; CREATE TABLE loaded (text TEXT)');
$host = new ThreadHost($account, ['rustpool.takeover' => 1, 'mysqli.allow_local_infile' => 1]);
$threads = $host->loops(2);
$folders = [temp_dir(), temp_dir()];
foreach ($threads as $number => $thread) {
    file_put_contents("$folders[$number]/rows.txt", "of thread $number\n");
    same($thread->run("chdir('$folders[$number]')"), true);
}
$load = '"LOAD DATA LOCAL INFILE \'rows.txt\' INTO TABLE loaded"';
$ways = [
    'new PDO(getenv("DSN"), null, null, [PDO::MYSQL_ATTR_LOCAL_INFILE => true])',
    'new PDO(getenv("DSN"), null, null, [PDO::MYSQL_ATTR_LOCAL_INFILE_DIRECTORY => "."])',
    $account->linkCode(),
];
foreach ($ways as $way) {
    foreach ($threads as $number => $thread) {
        $account->admin()->exec('DELETE FROM loaded');
        same($thread->run("(bool) ($way)->query($load)"), true, $way);
        same(one($account->admin(), 'SELECT text FROM loaded'), "of thread $number");
    }
}
$threads[1]->run("ini_set('open_basedir', '$host->dir:" . dirname(__DIR__) . "')");
contains($threads[1]->run("($ways[0])->query($load)"), 'open_basedir restriction');
same($threads[0]->run("($ways[0])->exec($load)"), 1);

copy(Certificates::path('ca.pem'), "$folders[0]/ca.pem");
$secure = "one(new PDO('{$account->dsn(host: 'localhost')};ssl_ca=ca.pem'), 'SELECT 1')";
same($threads[0]->run($secure), 1);
contains($threads[1]->run($secure), "$folders[1]/ca.pem");
echo 'ok';
?>
--EXPECT--
ok
