//! What a setting can read and write.

use std::borrow::Cow;

use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::{HashMap, HashMapExt};
use once_cell::sync::Lazy;

static LISTED: Lazy<HashMap<&[u8], Listed>> = Lazy::new(|| read_list(include_str!("setting_variables.txt")));

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Variable {
    System(Cow<'static, str>),
    /// In lower case.
    User(Box<[u8]>),
    Database,
    /// What `SHOW WARNINGS` shows.
    Warnings,
}

impl Variable {
    pub const SQL_MODE: Self = Self::system("sql_mode");
    pub const CLIENT_CHARSET: Self = Self::system("character_set_client");
    pub const CONNECTION_CHARSET: Self = Self::system("collation_connection");
    pub const RESULTS_CHARSET: Self = Self::system("character_set_results");
    /// What a quoted text means depends on these.
    pub const OF_TEXT: [Self; 3] = [Self::SQL_MODE, Self::CLIENT_CHARSET, Self::CONNECTION_CHARSET];

    pub const fn system(name: &'static str) -> Self {
        Self::System(Cow::Borrowed(name))
    }

    pub fn is_user(&self) -> bool {
        matches!(self, Self::User(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Settable,
    Readable,
    /// It does not change while the server runs.
    Constant,
}

/// A system variable on the allow-list.
#[derive(Clone, Copy)]
pub(super) struct Listed {
    pub name: &'static str,
    pub access: Access,
}

impl Listed {
    pub fn find(name: &[u8]) -> Option<Self> {
        LISTED.get(&*name.to_ascii_lowercase()).copied()
    }

    /// Names that stand for the same value give the same one.
    pub fn variable(self) -> Variable {
        match self.name {
            "character_set_connection" => Variable::CONNECTION_CHARSET,
            "character_set_database" | "collation_database" => Variable::Database,
            "tx_isolation" => Variable::system("transaction_isolation"),
            "tx_read_only" => Variable::system("transaction_read_only"),
            name => Variable::system(name),
        }
    }
}

fn read_list(list: &'static str) -> HashMap<&'static [u8], Listed> {
    let mut all = HashMap::new();
    let mut access = Access::Settable;
    for name in list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        match name {
            "[readable]" => access = Access::Readable,
            "[constant]" => access = Access::Constant,
            _ => _ = all.insert(name.as_bytes(), Listed { name, access }),
        }
    }
    all
}
