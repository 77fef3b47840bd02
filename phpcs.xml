<?xml version="1.0"?>
<ruleset name="RustPool">
    <file>bench</file>
    <file>examples</file>
    <file>integrations</file>
    <file>php-tests</file>
    <file>stubs</file>
    <arg name="extensions" value="php,phpt/php"/>

    <rule ref="PSR12"/>

    <!-- A phpt file is one script between the runner's sections, and a stub file declares a whole extension. -->
    <rule ref="PSR1">
        <exclude-pattern>*.phpt</exclude-pattern>
        <exclude-pattern>stubs/*</exclude-pattern>
    </rule>
    <rule ref="PSR12.Files.FileHeader">
        <exclude-pattern>*.phpt</exclude-pattern>
    </rule>
</ruleset>
