<?php

// The front controller of a Laravel application whose one route gives five users as JSON.

declare(strict_types=1);

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Auth\User;
use Illuminate\Foundation\Exceptions\Handler;
use Illuminate\Foundation\Http\Kernel;
use Illuminate\Http\Request;

require 'Illuminate/autoload.php';

$app = new Application((string) $_SERVER['APP_BASE_PATH']);
$app->singleton(ExceptionHandler::class, Handler::class);
$app->booted(static function (Application $app): void {
    $app['router']->get('/', static fn (Request $request): array => array_map(
        static fn (string $id): User => User::findOrFail($id),
        $request->query('ids'),
    ));
});

$kernel = $app->make(Kernel::class);
$request = Request::capture();
$kernel->terminate($request, $kernel->handle($request)->send());
