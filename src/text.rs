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

/// A name as a word in a command that the user may paste. One that would pass for an option starts with `./`.
pub fn word(bytes: impl AsRef<[u8]>) -> String {
    match bytes.as_ref() {
        name @ [b'-', ..] => quote(&[b"./", name].concat()),
        name => quote(name),
    }
}

/// Bytes as one word that zsh, bash and fish all read alike.
pub fn quote(bytes: &[u8]) -> String {
    match bytes.to_str() {
        Ok("") => "''".into(),
        Ok(text) if !text.contains(is_unsafe) => quote_printable(text),
        // Fish has no `$'…'`.
        _ => {
            let escape = |byte: &u8| match byte {
                b'/' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(*byte).into(),
                _ => format!("\\{byte:03o}"),
            };
            let format: String = bytes.iter().map(escape).collect();
            format!("\"$(printf '{format}')\"")
        }
    }
}

fn quote_printable(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:,+@~".contains(c);
    if text.chars().all(is_plain) && !text.starts_with('~') {
        return text.into();
    }
    // Only outside of quotes do all three shells escape these two in the same way.
    const ESCAPED: [char; 2] = ['\'', '\\'];
    let mut quoted = String::new();
    for piece in text.split_inclusive(ESCAPED) {
        let (run, escaped) = piece.split_at(piece.trim_end_matches(ESCAPED).len());
        if !run.is_empty() {
            quoted += &format!("'{run}'");
        }
        if !escaped.is_empty() {
            quoted += &format!("\\{escaped}");
        }
    }
    quoted
}

/// Text in which no URL has a user name or password. A token is often given as the name.
pub fn without_passwords(text: &str) -> String {
    let mut clean = String::new();
    for word in text.split_inclusive(char::is_whitespace) {
        // Each piece but the first follows a scheme.
        let mut pieces = word.split("://");
        clean += pieces.next().unwrap_or_default();
        for address in pieces {
            let address = without_login(address, clean.ends_with("ssh"));
            clean += "://";
            clean += &without_secret_parameters(address);
        }
    }
    clean
}

/// A password that was typed as it is may have any character, so the login reaches to the last `@`.
fn without_login(address: &str, keeps_a_name: bool) -> &str {
    let Some((login, host)) = address.rsplit_once('@') else {
        return address;
    };
    let first_part = login.split('/').next().unwrap_or_default();
    let is_in_the_path = login.contains('/') && !first_part.contains([':', '@']);
    if is_in_the_path || keeps_a_name && !login.contains(':') {
        address
    } else {
        host
    }
}

/// As in `jdbc:postgresql://host/app?user=me&password=…`.
fn without_secret_parameters(address: &str) -> String {
    const SECRETS: [&str; 5] = ["password", "passwd", "pwd", "secret", "token"];
    let is_secret = |name: &str| SECRETS.iter().any(|it| name.to_lowercase().ends_with(it));
    let mut clean = String::new();
    for parameter in address.split_inclusive(['?', '&', ';']) {
        match parameter.split_once('=') {
            Some((name, value)) if is_secret(name) => {
                let is_around_it = |c: char| c.is_whitespace() || "&;'\"`)>]".contains(c);
                let after_it = &value[value.trim_end_matches(is_around_it).len()..];
                clean += &format!("{name}={after_it}");
            }
            _ => clean += parameter,
        }
    }
    clean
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

/// For a column.
pub fn short_age(seconds: u64) -> String {
    match seconds {
        0..5 => "now".into(),
        5..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub fn ago(seconds: u64) -> String {
    match seconds {
        0..5 => "just now".into(),
        _ => format!("{} ago", short_age(seconds)),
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
        let table = [
            (
                "to 'https://me:p@s/s@host/x': no",
                "to 'https://host/x': no",
            ),
            ("(<redis://:p'w)@host>)", "(<redis://host>)"),
            ("[a](https://token@host)", "[a](https://host)"),
            ("ssh://me:pw@host", "ssh://host"),
            ("https://a/x,pg://me:pw@b", "https://a/x,pg://b"),
            (
                "'pg://b?user=me&Password=pw' now",
                "'pg://b?user=me&Password=' now",
            ),
            ("ms://b;pwd=pw;x=1", "ms://b;pwd=;x=1"),
        ];
        for (text, clean) in table {
            assert_eq!(without_passwords(text), clean);
        }
        let harmless = "ssh://git@host/x git@host:x https://host/@scope/x?page=2";
        assert_eq!(without_passwords(harmless), harmless);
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
