//! Turning names, counts and times into words that are safe on a terminal.

use std::fmt::Write;
use std::path::Path;

use bstr::ByteSlice;

/// Besides control characters, those that reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Any bytes as one printable line.
pub fn show(bytes: impl AsRef<[u8]>) -> String {
    let mut shown = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_unsafe(c) {
                shown.extend(c.escape_default())
            } else {
                shown.push(c)
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    shown
}

pub fn show_path(path: &Path) -> String {
    show(path.as_os_str().as_encoded_bytes())
}

/// A path that would fill the screen loses its middle.
pub fn show_briefly(path: &Path) -> String {
    const EACH_END: usize = 150;
    match path.as_os_str().as_encoded_bytes() {
        long if long.len() > 3 * EACH_END => {
            format!(
                "{}...{}",
                show(&long[..EACH_END]),
                show(&long[long.len() - EACH_END..])
            )
        }
        short => show(short),
    }
}

/// Like [`show`], but line breaks stay.
pub fn show_lines(text: impl AsRef<[u8]>) -> String {
    text.as_ref()
        .lines()
        .map(show)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A name as a word in a command that the user may paste.
pub fn word(bytes: impl AsRef<[u8]>) -> String {
    shell_words::quote(&show(bytes)).into_owned()
}

/// Text in which no URL has a user name or password. A token is often given as the name.
pub fn without_passwords(text: &str) -> String {
    let hide = |word: &str| match word
        .split_once("://")
        .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)))
    {
        Some((scheme, (user, host))) if user.contains(':') || !scheme.ends_with("ssh") => {
            format!("{scheme}://{host}")
        }
        _ => word.to_owned(),
    };
    text.split_inclusive(char::is_whitespace)
        .map(hide)
        .collect()
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more"
pub fn some_of(names: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 3;
    let mut names = names.into_iter();
    let mut first: Vec<String> = names.by_ref().take(SHOWN).collect();
    let last = match names.count() {
        0 => first.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if first.is_empty() {
        last
    } else {
        format!("{} and {last}", first.join(", "))
    }
}

pub fn ago(seconds: u64) -> String {
    match seconds {
        0..5 => "just now".into(),
        5..60 => format!("{seconds}s ago"),
        60..3600 => format!("{}m ago", seconds / 60),
        3600..172_800 => format!("{}h ago", seconds / 3600),
        _ => format!("{}d ago", seconds / 86_400),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KB", bytes >> 10),
        0x10_0000..0x4000_0000 => format!("{} MB", bytes >> 20),
        _ => format!("{:.1} GB", bytes as f64 / f64::from(1 << 30)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_and_stray_bytes_are_escaped() {
        assert_eq!(
            show(b"a\x1b[2J\n\xe9 caf\xc3\xa9"),
            "a\\u{1b}[2J\\n\\xe9 café"
        );
    }

    #[test]
    fn a_url_loses_its_password() {
        assert_eq!(
            without_passwords("to 'https://me:p@s/s@host/x': no"),
            "to 'https://host/x': no"
        );
        assert_eq!(
            without_passwords("ssh://git@host/x git@host:x"),
            "ssh://git@host/x git@host:x"
        );
    }

    #[test]
    fn long_lists_are_cut() {
        let names = |n: u32| some_of((1..=n).map(|i| i.to_string()));
        assert_eq!(
            [names(1), names(3), names(5)],
            ["1", "1, 2 and 3", "1, 2, 3 and 2 more"]
        );
    }
}
