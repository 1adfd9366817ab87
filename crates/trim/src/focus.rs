//! What the model is likely to look for in a result.

use std::sync::Arc;

/// The words of the call and of the user, and what the same tool gave the last time.
#[derive(Clone, Default)]
pub(crate) struct Focus {
    /// They are in lower case, and common words are not among them.
    words: Vec<String>,
    previous: Option<Arc<str>>,
}

impl Focus {
    /// How many of the words occur in `text`, in any letter case.
    pub(crate) fn mentions(&self, text: &str) -> usize {
        if self.words.is_empty() {
            return 0;
        }
        let text = text.to_lowercase();
        let words = self.words.iter();
        words.filter(|word| text.contains(word.as_str())).count()
    }

    /// The original of this tool's last result. What differs from it is the last thing to cut.
    pub(crate) fn previous(&self) -> Option<&str> {
        self.previous.as_deref()
    }
}
