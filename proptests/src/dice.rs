//! The simulator's two sources of chance: [`Dice`] for what happens, and [`Cutter`] for where bytes
//! are cut. They are apart so that one run can be repeated with only its cuts changed.

use std::collections::VecDeque;

/// Rolls that were drawn beforehand, a byte for each choice.
///
/// A roll of 0 picks the first and simplest choice, and dice that have run out roll 0. So shrinking
/// the rolls simplifies the case, and `Dice::default()` gives a world in which nothing goes wrong.
#[derive(Clone, Default)]
pub struct Dice(VecDeque<u8>);

impl Dice {
    /// Any bytes will do, such as a fuzzer's input. They are used from the front.
    pub fn new(rolls: &[u8]) -> Dice {
        Dice(rolls.iter().copied().collect())
    }

    /// A number in `0..sides`. No roll is spent where there is nothing to choose.
    pub fn below(&mut self, sides: usize) -> usize {
        if sides < 2 {
            return 0;
        }
        usize::from(self.0.pop_front().unwrap_or(0)) % sides
    }

    /// True on the highest side only, so that a roll of 0 means "no".
    pub fn one_in(&mut self, sides: usize) -> bool {
        self.below(sides) == sides - 1
    }

    /// One of `choices`. List a choice twice to make it likelier.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A share of `whole`: none of it on a roll of 0, and all of it on 255.
    pub(crate) fn part_of(&mut self, whole: usize) -> usize {
        whole * self.below(256) / 255
    }
}

/// Cuts bytes into pieces at arbitrary places, as a pipe or a socket may.
pub(crate) struct Cutter(Option<fastrand::Rng>);

impl Cutter {
    /// A seed of 0 leaves the bytes whole.
    pub(crate) fn new(seed: u64) -> Cutter {
        Cutter((seed != 0).then(|| fastrand::Rng::with_seed(seed)))
    }

    /// Removes the next piece from the front of `bytes`.
    pub(crate) fn take(&mut self, bytes: &mut Vec<u8>) -> Vec<u8> {
        // Long inputs get long pieces, which keeps the number of pieces small.
        let longest = (bytes.len() / 4).max(8).min(bytes.len());
        let length = match &mut self.0 {
            Some(random) if longest > 0 => random.usize(1..=longest),
            _ => bytes.len(),
        };
        bytes.drain(..length).collect()
    }
}
