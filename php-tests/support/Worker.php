<?php

declare(strict_types=1);

namespace RustPool\Testing;

/** Another PHP process, which keeps its variables from one piece of code to the next. */
final class Worker
{
    public readonly Process $process;

    /** It starts with `$pool`. `$prefix` is a command that runs it. */
    public function __construct(
        Account $account,
        int $max,
        array $options,
        array $ini = [],
        array $env = [],
        array $prefix = [],
    ) {
        $loop = '$pool = new RustPool(getenv("DSN"), (int) getenv("MAX"), json_decode(getenv("OPTIONS"), true));
            while ($code = fgets(STDIN)) {
                try {
                    echo json_encode(eval("return $code;")), "\n";
                } catch (Exception $thrown) {
                    echo json_encode($thrown->getMessage()), "\n";
                }
            }';
        $env += ['DSN' => $account->dsn(), 'MAX' => "$max", 'OPTIONS' => json_encode($options)];
        $this->process = new Process([...$prefix, ...Process::php($loop, $ini)], null, $env);
    }

    /** The value of an expression, or the message of what it threw. */
    public function run(string $expression): mixed
    {
        $this->start($expression);
        return $this->result();
    }

    public function start(string $expression): void
    {
        $this->process->tell(strtr($expression, "\n", ' '));
    }

    public function result(): mixed
    {
        $line = $this->process->readLine();
        return $line === 'null'
            ? null
            : json_decode($line, true) ?? throw new \RuntimeException("The worker said: $line");
    }
}
