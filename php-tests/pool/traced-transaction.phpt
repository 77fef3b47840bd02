--TEST--
A tracer sees transaction() begin, commit and roll back, in every error mode
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$tracer = temp_dir() . '/tracer.so';
$includes = preg_split('/\s+/', trim(Process::output([getenv('PHP_CONFIG'), '--includes'])));
$flags = ['-shared', '-fPIC', '-D_GNU_SOURCE', '-Wall', '-Werror=implicit', ...$includes];
Process::output(['cc', ...$flags, '-o', $tracer, __DIR__ . '/../support/tracer.c']);
$account = account();
$account->admin()->exec('CREATE TABLE t (a INT)');
$trace = function (string $work, string $mode = 'EXCEPTION') use ($account, $tracer): string {
    $code = '$pool = new RustPool(getenv("DSN"), 1, [PDO::ATTR_ERRMODE => PDO::ERRMODE_' . $mode . ']);
        $outcome = attempt(fn () => $pool->transaction(fn ($pdo) => [' . $work . ']));
        echo $outcome instanceof Throwable ? $outcome->getMessage() : "done";';
    $output = Process::output(Process::php($code, ['extension' => $tracer]), ['DSN' => $account->dsn()]);
    return str_replace('setAttribute ', '', $output) . ' ' . $account->admin()->exec('DELETE FROM t');
};
$insert = '$pdo->exec("INSERT INTO t VALUES (1)")';
$kill = '$pdo->exec("KILL CONNECTION_ID()")';
same($trace($insert), 'beginTransaction exec commit done 1');
same($trace("$insert, throw new Exception('mine')"), 'beginTransaction exec rollBack mine 0');
same($trace("$insert, $kill, throw new Exception('mine')", 'SILENT'), 'beginTransaction exec exec rollBack mine 0');
$gone = 'SQLSTATE[HY000]: General error: 2006 MySQL server has gone away';
same($trace("$insert, @$kill", 'WARNING'), "beginTransaction exec exec commit $gone 0");
same($trace("$insert, \$pdo->commit()"), 'beginTransaction exec commit done 1', 'the work commits by itself');
echo 'ok';
?>
--EXPECT--
ok
