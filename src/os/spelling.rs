//! Names on volumes that ignore case and Unicode form, as a Mac's does.

use bstr::{BString, ByteSlice};
use unicode_normalization::UnicodeNormalization;

use crate::name::RepoPath;

/// With each accent as part of its letter, which is how git spells names there.
pub fn composed(name: &[u8]) -> BString {
    match name.to_str() {
        Ok(text) if !text.is_ascii() => text.nfc().collect::<String>().into(),
        _ => name.into(),
    }
}

/// Equal for all names that such a volume takes for the same.
pub fn folded(name: &[u8]) -> RepoPath {
    if name.is_ascii() {
        name.to_ascii_lowercase().into()
    } else {
        composed(&name.to_lowercase()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_form_do_not_count_and_stray_bytes_stay() {
        assert_eq!(composed("Cafe\u{301}".as_bytes()), "Caf\u{e9}");
        assert_eq!(
            folded("CAFE\u{301}/A".as_bytes()),
            folded("caf\u{e9}/a".as_bytes())
        );
        assert_eq!(folded(b"A\xe9"), b"a\xe9".as_bstr());
    }
}
