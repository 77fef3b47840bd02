<?php

// LocalSettings.php for a wiki that calls nobody, and has its caches in APCu.

declare(strict_types=1);

$wgSitename = 'Wiki';
$wgServer = 'http://localhost';
$wgScriptPath = '';
$wgDBtype = 'mysql';
$wgDBserver = getenv('DB_HOST');
$wgDBname = getenv('DB_NAME');
$wgDBuser = getenv('DB_USER');
$wgDBpassword = getenv('DB_PASSWORD');
$wgDBTableOptions = 'ENGINE=InnoDB, DEFAULT CHARSET=binary';
$wgMainCacheType = CACHE_ACCEL;
$wgSessionCacheType = CACHE_DB;
$wgCacheDirectory = getenv('WIKI_CACHE');
$wgSecretKey = str_repeat('0123456789abcdef', 4);
$wgEnableEmail = false;
$wgPingback = false;
$wgJobRunRate = 0;
$wgShowExceptionDetails = true;
$wgDefaultSkin = 'vector';
wfLoadSkin('Vector');
