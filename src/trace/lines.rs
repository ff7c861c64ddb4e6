//! Where in the user's source a statement stands.

use std::panic::Location;

use crate::site::CallSite;

/// The offset in a macro's text at which a statement starts, with its file and its line. The offset
/// `usize::MAX` stands for the macro's call.
pub type Line = (usize, &'static str, u32);

/// What is known of where a program was written.
#[derive(Clone, Copy)]
pub(crate) enum Written {
    /// In a macro.
    At(&'static CallSite),
    /// As text, which was parsed by this call.
    Parsed(&'static Location<'static>),
    /// By vcl itself.
    Inside,
}

impl Written {
    /// The file and the line of one of the program's statements. One that vcl added has those of the call.
    pub fn line_of(self, statement: &str) -> Option<(&'static str, u32)> {
        let site = match self {
            Self::At(site) => site,
            Self::Parsed(call) => return Some((call.file(), call.line())),
            Self::Inside => return None,
        };
        let tree = site.tree().ok()?;
        let mut spans = tree.statements.iter().map(|it| it.whole);
        let found = spans.find(|span| span.of(&tree.text) == statement);
        let start = found.map_or(usize::MAX, |span| span.start);
        let &(_, file, line) = site.lines.iter().find(|line| line.0 == start)?;
        Some((file, line))
    }
}
