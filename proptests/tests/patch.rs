//! A patch applies whole or not at all. Random ones are held against a plain model of three files.

use std::collections::BTreeMap;

use bingo_proptests::fuzz;
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// The files that exist, with their lines.
type Files = BTreeMap<&'static str, Vec<String>>;

/// The last does not exist at first.
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Adds a section to a patch, and takes it in `files`. `None` if that cannot be done.
fn add_section(
    patch: &mut String,
    files: &mut Files,
    (kind, file, other): (u8, usize, usize),
) -> Option<()> {
    let (name, target, line) = (NAMES[file], NAMES[other], other.to_string());
    match kind {
        0 => {
            *patch += &format!("*** Add File: {name}\n+{line}\n");
            files.insert(name, vec![line]);
        }
        1 => {
            *patch += &format!("*** Delete File: ./{name}\n");
            files.remove(name)?;
        }
        2 => {
            *patch += &format!("*** Update File: {name}\n*** Move to: {target}\n");
            let lines = files.remove(name)?;
            files.insert(target, lines).is_none().then_some(())?;
        }
        _ => {
            *patch += &format!("*** Update File: {name}\n@@\n-{line}\n+new\n");
            *files.get_mut(name)?.iter_mut().find(|it| **it == line)? = "new".into();
        }
    }
    Some(())
}

#[test]
fn a_patch_applies_whole_or_not_at_all() {
    let mut runner = TestRunner::new(Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let outcome = runner.run(&vec((0..5u8, 0..4usize, 0..4usize), 1..5), |sections| {
        let lines = Vec::from(["1", "2", "3"].map(String::from));
        let mut files = Files::from_iter(NAMES[..3].iter().map(|name| (*name, lines.clone())));
        let (mut patch, mut fits) = (String::new(), true);
        for section in sections {
            fits &= add_section(&mut patch, &mut files, section).is_some();
        }
        let expected = NAMES.map(|name| {
            files
                .get(name)
                .map(|it| (it.join("\n") + "\n").into_bytes())
        });
        let found = fuzz::patch(&patch)
            .map(|mut disk| NAMES.map(|it| disk.files.remove(&format!("/project/{it}"))));
        assert_eq!(found, fits.then_some(expected), "{patch}");
        Ok(())
    });
    assert_eq!(outcome, Ok(()));
}
