//! The one source of chance. A roll of 0 always picks the tamest choice, so shrinking the rolls
//! simplifies the case.

use std::collections::VecDeque;

#[derive(Clone, Default)]
pub struct Dice(VecDeque<u8>);

impl Dice {
    pub fn new(rolls: &[u8]) -> Dice {
        Dice(rolls.iter().copied().collect())
    }

    pub fn below(&mut self, sides: usize) -> usize {
        if sides < 2 {
            0
        } else {
            usize::from(self.0.pop_front().unwrap_or(0)) % sides
        }
    }

    pub fn one_in(&mut self, sides: usize) -> bool {
        self.below(sides) == sides - 1
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// Cuts bytes into pieces. A seed of 0 leaves them whole.
pub(crate) struct Cutter(Option<fastrand::Rng>);

impl Cutter {
    pub(crate) fn new(seed: u64) -> Cutter {
        Cutter((seed != 0).then(|| fastrand::Rng::with_seed(seed)))
    }

    pub(crate) fn take(&mut self, bytes: &mut Vec<u8>) -> Vec<u8> {
        let longest = (bytes.len() / 4).max(8).min(bytes.len());
        let length = self
            .0
            .as_mut()
            .filter(|_| longest > 0)
            .map_or(bytes.len(), |random| random.usize(1..=longest));
        bytes.drain(..length).collect()
    }
}
