//! Where in the application a borrowing comes from.

use std::fmt;
use std::rc::Rc;

use crate::stats::listing::Holder;

/// A line of the user's code.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: Rc<[u8]>,
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", String::from_utf8_lossy(&self.file), self.line)
    }
}

#[derive(Clone)]
pub struct Source {
    /// The script, or the method and the path.
    pub request: Rc<[u8]>,
    /// Where the connection was taken.
    pub site: Site,
    /// Gives the line that is running now.
    pub locate: fn() -> Site,
}

impl Source {
    /// For a borrower that is no part of the application.
    pub(super) fn named(name: &str) -> Self {
        let name: Rc<[u8]> = name.as_bytes().into();
        Self { request: name.clone(), site: Site { file: name, line: 0 }, locate: Site::default }
    }

    pub(super) fn holder(&self) -> Holder<'_> {
        Holder { request: &self.request, file: &self.site.file, line: self.site.line }
    }
}
