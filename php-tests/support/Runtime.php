<?php

declare(strict_types=1);

namespace RustPool\Testing;

use Revolt\EventLoop;
use RustPool\Examples\FiberLoop;

/** One face for the coroutine runtimes, so that each scenario runs on all of them. */
final class Runtime
{
    public static function name(): string
    {
        return getenv('RUSTPOOL_RUNTIME') ?: 'builtin';
    }

    /** Only an unset variable skips; a wrong path fails. */
    public static function skipIfAbsent(): void
    {
        $variable = strtoupper(self::name());
        if (in_array($variable, ['SWOOLE', 'SWOW', 'REVOLT']) && !getenv($variable)) {
            exit("skip set $variable to its path to run this");
        }
    }

    /** The settings that load a runtime, if it is an extension and is present. */
    public static function ini(string $name): array
    {
        $library = in_array($name, ['swoole', 'swow']) ? getenv(strtoupper($name)) : false;
        return $library ? ['extension' => $library] : [];
    }

    public static function loadRevolt(): void
    {
        spl_autoload_register(function (string $class): void {
            if (str_starts_with($class, 'Revolt\\')) {
                require getenv('REVOLT') . '/src/' . strtr(substr($class, strlen('Revolt\\')), '\\', '/') . '.php';
            }
        });
    }

    /** Starts a coroutine for each task, in order, and gives what each returned. */
    public static function run(callable ...$tasks): array
    {
        $results = [];
        $bodies = [];
        foreach ($tasks as $index => $task) {
            $bodies[] = function () use (&$results, $index, $task) {
                $results[$index] = attempt($task);
            };
        }
        [self::class, self::name()]($bodies);
        array_map(fn ($result) => $result instanceof \Throwable && throw $result, $results);
        same(count($results), count($tasks), 'finished coroutines');
        ksort($results);
        return $results;
    }

    /** Lets the others run, by the runtime's own timer where it has one. */
    public static function pause(): void
    {
        if (self::name() === 'revolt') {
            $suspension = EventLoop::getSuspension();
            EventLoop::delay(0.002, fn () => $suspension->resume());
            $suspension->suspend();
        } elseif (self::name() === 'swoole') {
            \Swoole\Coroutine::sleep(0.002);
        } elseif (self::name() === 'swow') {
            usleep(2000);
        } else {
            $taken = new \RustPool\Semaphore(1);
            $taken->acquire();
            throws(\RustPool\TimeoutException::class, '', fn () => $taken->acquire(0.002));
        }
    }

    public static function until(callable $holds): void
    {
        for ($deadline = time() + 60; !$holds(); self::pause()) {
            time() <= $deadline || throw new \AssertionError('still false after 60 s');
        }
    }

    /** A function that interrupts the wait of the coroutine that is calling now. */
    public static function canceller(): callable
    {
        $coroutine = match (self::name()) {
            'revolt' => EventLoop::getSuspension(),
            'swoole' => \Swoole\Coroutine::getCid(),
            'swow' => \Swow\Coroutine::getCurrent(),
            default => \Fiber::getCurrent(),
        };
        return fn () => is_int($coroutine)
            ? \Swoole\Coroutine::cancel($coroutine)
            : $coroutine->throw(new \RuntimeException('cancelled'));
    }

    private static function builtin(array $bodies): void
    {
        $carrier = account()->pool(count($bodies));
        $carrier->warm(count($bodies));
        $carrier->parallel($bodies);
        $carrier->drain();
    }

    private static function custom(array $bodies): void
    {
        require_once __DIR__ . '/../../examples/FiberLoop.php';
        \RustPool::setScheduler($loop = new FiberLoop());
        array_map($loop->spawn(...), $bodies);
        $loop->run();
    }

    private static function revolt(array $bodies): void
    {
        self::loadRevolt();
        \RustPool::setScheduler(new \RustPool\RevoltScheduler());
        array_map(EventLoop::queue(...), $bodies);
        EventLoop::run();
    }

    private static function swoole(array $bodies): void
    {
        \Swoole\Coroutine::set(['hook_flags' => 0]);
        \Swoole\Coroutine\run(fn () => array_map(\Swoole\Coroutine::create(...), $bodies));
    }

    private static function swow(array $bodies): void
    {
        array_map(\Swow\Coroutine::run(...), $bodies);
        \Swow\Sync\waitAll();
    }
}
