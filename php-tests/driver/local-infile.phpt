--TEST--
LOAD DATA LOCAL obeys open_basedir, and a missing file is an error
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (n INT)');
[$inside, $outside] = [temp_dir(), temp_dir()];
array_map(fn ($dir) => file_put_contents("$dir/in.txt", "1\n2\n"), [$inside, $outside]);
$pdo = $account->pool(1, [PDO::MYSQL_ATTR_LOCAL_INFILE => true])->get();
$load = fn (string $path) => fn () => $pdo->exec("LOAD DATA LOCAL INFILE '$path' INTO TABLE t");
ini_set('open_basedir', $inside);
throws(PDOException::class, 'open_basedir', $load("$outside/in.txt"));
throws(PDOException::class, "Can't find file", $load("$inside/missing.txt"));
same([$load("$inside/in.txt")(), one($pdo, 'SELECT COUNT(*) FROM t')], [2, 2]);
echo 'ok';
?>
--EXPECT--
ok
