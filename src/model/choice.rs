//! Closed sets of words, such as the modes of a load.

use strum::VariantArray;

/// A closed set of words that flags, YAML, the console and the ledger all spell alike. The words
/// are derived from the names of the variants.
pub trait Choice: VariantArray + Into<&'static str> + Copy + PartialEq + Send + Sync {
    /// What the choice does, for `--help` and the console.
    fn meaning(self) -> &'static str;

    fn word(self) -> &'static str {
        self.into()
    }

    fn from_word(word: &str) -> Option<Self> {
        Self::VARIANTS
            .iter()
            .copied()
            .find(|choice| choice.word() == word)
    }
}
