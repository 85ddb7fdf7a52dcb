//! Lists directories for the permission gate, which expands globs and looks below a directory
//! before it lets a command do so.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use bingo_core::io::{Listing, Outcome, Returned, Scan};

/// One listing for each root. What cannot be listed makes its listing partial, and is no failure.
pub(crate) fn scan(scan: &Scan) -> Outcome {
    let mut room = scan.limit;
    let mut listings = Vec::new();
    for root in &scan.roots {
        let mut listing = Listing::default();
        listing.is_partial = fill(&mut listing, Path::new(root), scan.recursive, room).is_err();
        room -= listing.names.len();
        listings.push(listing);
    }
    Ok(Returned::Scanned(listings))
}

fn fill(listing: &mut Listing, root: &Path, recursive: bool, room: usize) -> io::Result<()> {
    // Each is empty or ends in a slash, so that a name can be appended.
    let mut prefixes = vec![String::new()];
    while let Some(prefix) = prefixes.pop() {
        let entries = match fs::read_dir(root.join(&prefix)) {
            Ok(entries) => entries,
            Err(error) if is_absence(&error) => continue,
            Err(error) => return Err(error),
        };
        for entry in entries {
            if listing.names.len() == room {
                return Err(ErrorKind::QuotaExceeded.into());
            }
            let entry = entry?;
            let name = entry.file_name();
            let name = name.to_str().ok_or(ErrorKind::InvalidFilename)?;
            let kind = entry.file_type()?;
            if recursive && kind.is_dir() {
                prefixes.push(format!("{prefix}{name}/"));
            }
            listing.has_links |= kind.is_symlink();
            listing.names.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}

pub(super) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
