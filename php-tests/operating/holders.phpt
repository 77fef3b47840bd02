--TEST--
A timeout under host_max names the holders in other processes, longest first
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$options = ['host_max' => 4, 'multiplex' => true];
file_put_contents($script = temp_dir() . "/report\n.php", '<?php return $pool->get();');
$take = '($pdo = require ' . json_encode($script, JSON_UNESCAPED_SLASHES) . ')->exec(%s)';
[$first, $second] = [new Worker($account, 1, $options), new Worker($account, 1, $options)];
$first->run(sprintf($take, '"BEGIN"'));
$second->run(sprintf($take, '"DO @secret := 1"'));
$stranger = new Worker(account(), 1, $options);
$stranger->run(sprintf($take, '"BEGIN"'));

$pool = $account->pool(3, ['host_max' => 4]);
[$held, $line] = [$pool->get(), __LINE__];
[$dedicated, $next] = [$pool->dedicated(), __LINE__];
$message = throws(RustPool\TimeoutException::class, 'no connection within', fn () => $pool->get(0.3))->getMessage();
$site = strtr($script, ["\n" => '\n']) . ':1';
$pinSite = "Command line code(4) : eval()'d code:1";
[$own, $other] = ['in ' . __FILE__, 'in Standard input code'];
same(
    preg_replace('/ for \d+\.\d s/', '', strstr($message, ';')),
    "; pinned by a transaction at $pinSite, a variable at $pinSite; taken at " . __FILE__ . ":$line $own; "
        . "held by pid {$first->process->pid} at $site $other, pid {$second->process->pid} at $site $other, "
        . 'pid ' . getmypid() . ' at ' . __FILE__ . ":$next $own)",
);
echo 'ok';
?>
--EXPECT--
ok
