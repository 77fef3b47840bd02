//! Finds the settings that FPM's pools give us. FPM drops one whose name no extension knows, and tells nobody.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::zend::engine;

/// As deep as FPM follows them.
const MOST_INCLUDES: usize = 5;
const DIRECTIVES: [&str; 4] = ["php_value", "php_flag", "php_admin_value", "php_admin_flag"];

/// Each name that begins with `rustpool`, with its file. None under another SAPI.
pub fn names_of_ours() -> Vec<(String, PathBuf)> {
    let mut names = Vec::new();
    if !engine::is_fpm() {
        return names;
    }
    let given_prefix = argument("-p", "--prefix");
    let mut candidates = Vec::from_iter(argument("-y", "--fpm-config"));
    candidates.extend(given_prefix.iter().map(|prefix| prefix.join("etc/php-fpm.conf")));
    // Debian keeps it beside php.ini.
    for folder in ["PHP_CONFIG_FILE_PATH", "PHP_SYSCONFDIR"].into_iter().filter_map(engine::path_constant) {
        candidates.push(folder.join("php-fpm.conf"));
    }
    let prefix = given_prefix.or_else(|| engine::path_constant("PHP_PREFIX")).unwrap_or_default();
    if let Some(file) = candidates.iter().find(|file| file.is_file()) {
        read(file, &prefix, MOST_INCLUDES, &mut names);
    }
    names
}

/// The value of an option on the command line.
fn argument(short: &str, long: &str) -> Option<PathBuf> {
    let line = fs::read("/proc/self/cmdline").ok()?;
    let mut words = line.split(|byte| *byte == 0);
    while let Some(word) = words.next() {
        let Some(rest) = word.strip_prefix(long.as_bytes()).or_else(|| word.strip_prefix(short.as_bytes())) else {
            continue;
        };
        let value = if rest.is_empty() { words.next()? } else { rest.strip_prefix(b"=").unwrap_or(rest) };
        return Some(OsStr::from_bytes(value).into());
    }
    None
}

/// FPM reads its files line by line too.
fn read(file: &Path, prefix: &Path, includes_left: usize, names: &mut Vec<(String, PathBuf)>) {
    let bytes = fs::read(file).unwrap_or_default();
    for line in String::from_utf8_lossy(&bytes).lines() {
        let Some((key, value)) = line.split_once('=') else { continue };
        if key.trim() == "include" && includes_left > 0 {
            let pattern = prefix.join(unquote(value.split(';').next().unwrap_or_default()));
            for included in glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten() {
                read(&included, prefix, includes_left - 1, names);
            }
        } else if let Some((directive, rest)) = key.split_once('[') {
            let name = unquote(rest.trim_end().trim_end_matches(']'));
            let is_directive = DIRECTIVES.contains(&&*directive.trim().to_ascii_lowercase());
            if is_directive && name.to_ascii_lowercase().starts_with("rustpool") {
                names.push((name.into(), file.into()));
            }
        }
    }
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
