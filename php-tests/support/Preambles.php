<?php

declare(strict_types=1);

namespace RustPool\Testing;

use PDO;

/** What applications send after connecting. A statement with bound values is a list of both. */
final class Preambles
{
    /** Those with a `USE` after other settings log in with no database. */
    public static function all(string $database): array
    {
        $names = "SET NAMES 'utf8mb4' COLLATE 'utf8mb4_unicode_520_ci'";
        $modes = 'NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION';
        $without = fn (string $mode) => "SET sql_mode=(SELECT REPLACE(@@sql_mode,'$mode',''))";
        return [
            'Magento' => ["SET SQL_MODE=''", "SET time_zone = '+00:00'", 'SET NAMES utf8;'],
            'PostfixAdmin' => ['SET CHARACTER SET utf8', "SET COLLATION_CONNECTION='utf8_general_ci'"],
            'WordPress' => [
                'SET NAMES utf8mb4', $names, 'SELECT @@SESSION.sql_mode', "SET SESSION sql_mode='$modes'",
                "USE `$database`",
            ],
            'MediaWiki' => ['SET /* Some\Name::open */ group_concat_max_len = 262144, `sql_mode` = \'\''],
            'Laravel' => ["use `$database`;", "set names 'utf8' collate 'utf8_unicode_ci'", "set sql_mode='$modes'"],
            'Drupal' => [
                'SET NAMES utf8mb4', "SET sql_mode = 'ANSI,TRADITIONAL'",
                'SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED', 'SELECT VERSION()',
            ],
            'Joomla' => ["SET @@SESSION.sql_mode = '$modes';", 'SELECT @@SESSION.sql_mode;', "USE $database", $names],
            'phpBB' => ["SET NAMES 'utf8'", 'SELECT VERSION() AS version', 'SELECT @@session.sql_mode AS sql_mode'],
            'phpMyAdmin' => ['SELECT @@version, @@version_comment', "$names;", "SET lc_messages = 'en_US';"],
            'ProcessWire' => [$without('STRICT_TRANS_TABLES'), $without('ONLY_FULL_GROUP_BY')],
            'Contao' => ["SET SESSION sql_mode=CONCAT(@@sql_mode, IF(INSTR(@@sql_mode, 'STRICT_'), '', ',ANSI'))"],
            'Shopware' => [
                "SET @@session.time_zone = '+00:00';SET @@group_concat_max_len = CAST(IF(@@group_concat_max_len > 9000,
                    @@group_concat_max_len, 9000) AS UNSIGNED);" . $without('ONLY_FULL_GROUP_BY'),
            ],
            'SilverStripe' => ['SET collation_connection = utf8_general_ci', ['SET sql_mode = ?', ['ANSI']]],
            'Cacti' => ["SHOW GLOBAL VARIABLES LIKE 'version'", 'SELECT @@sql_mode', ['SET sql_mode = ?', ['']]],
            'OpenCart' => ['SET FOREIGN_KEY_CHECKS = 0', "SET `time_zone` = '+02:00'"],
            'many' => [
                "SET @trace = 'abc'", 'SET SESSION wait_timeout = 600', "SET @a = 1; SET lc_time_names = 'de_DE'",
                ['SET time_zone = ?', ['+01:00']], ['SET @user = ?', ['ann']], 'SET group_concat_max_len = 1',
                'SELECT @@long_query_time, @@autocommit',
            ],
        ];
    }

    public static function hasDatabase(array $preamble): bool
    {
        return !preg_grep('/^USE /', array_filter($preamble, is_string(...)));
    }

    /** Gives the rows of each. A server prepares no two statements in one. */
    public static function send(PDO $pdo, array $preamble): array
    {
        $rows = [];
        foreach ($preamble as $statement) {
            [$sql, $values] = (array) $statement + [1 => null];
            $rows[] = preg_match('/;./', $sql) ? $pdo->exec($sql) : run($pdo, $sql, $values)->fetchAll();
        }
        return $rows;
    }
}
