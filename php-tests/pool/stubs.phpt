--TEST--
The stubs declare exactly what the extension does
--FILE--
<?php
use RustPool\Testing\Process;

require __DIR__ . '/../support/bootstrap.php';

$describe = <<<'PHP'
    $lines = [];
    foreach (['', '\Connection', '\TimeoutException', '\Semaphore', '\Scheduler', '\RevoltScheduler'] as $name) {
        $class = new ReflectionClass("RustPool$name");
        $lines[] = [$class->name, $class->getParentClass()->name ?? '', $class->isFinal(), $class->isInterface()];
        $lines[] = $class->getInterfaceNames();
        foreach ($class->getMethods() as $method) {
            if ($method->class === $class->name && ($method->isPublic() || $method->isConstructor())) {
                $lines[] = [$method->name, $method->getModifiers(), (string) $method->getReturnType()];
                foreach ($method->getParameters() as $it) {
                    $default = $it->isOptional() ? [$it->getDefaultValue()] : [];
                    $lines[] = [$it->name, (string) $it->getType(), $default, count($it->getAttributes())];
                }
                $method->isInternal() || $method->getDocComment() || $lines[] = 'undocumented';
            }
        }
    }
    echo implode("\n", array_map('json_encode', $lines));
    PHP;
$pdo = is_file(PHP_EXTENSION_DIR . '/pdo.so') ? ['-dextension=pdo'] : [];
$load = 'require "' . __DIR__ . '/../../stubs/rustpool.php";';
$stubs = Process::output([PHP_BINARY, '-n', ...$pdo, '-r', "$load $describe"]);
same($stubs, Process::output([PHP_BINARY, '-r', $describe]));
same(count((new ReflectionExtension('rustpool'))->getClassNames()), PHP_VERSION_ID >= 80400
    && !extension_loaded('pdo_mysql') ? 7 : 6);
echo 'ok';
?>
--EXPECT--
ok
