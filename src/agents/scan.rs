//! Picks a few texts out of JSON of any size and depth, in bounded memory.
//!
//! A JSON parser would refuse half an emoji or a message that was cut off, and the work has to be
//! saved all the same. This takes what it can find, and checks nothing.

use std::collections::BTreeMap;
use std::io::{BufRead, Bytes};
use std::iter::Peekable;

use bstr::BString;

use super::patch::PatchedFiles;

/// Of one text, in bytes. The rest is dropped.
const LONGEST: usize = 64 * 1024;
/// No field that is wanted lies deeper.
const DEEPEST: usize = 2;

#[derive(Default)]
pub struct Scanned {
    /// By their JSON pointers.
    pub texts: BTreeMap<&'static str, BString>,
    pub patched: PatchedFiles,
    /// Whether the input was an object that came to its end.
    pub is_whole: bool,
}

/// An object or a list that is open.
struct Container {
    is_list: bool,
    /// Of the value that comes next. None while an object's key is still to come.
    key: Option<Vec<u8>>,
}

/// Reads `input` to its end. `patches` are those of the `wanted` pointers whose text may be a patch.
pub fn scan(input: impl BufRead, wanted: &[&'static str], patches: &[&str]) -> Scanned {
    let mut input = Input(input.bytes().peekable());
    let mut found = Scanned::default();
    let mut levels: Vec<Container> = Vec::new();
    let mut levels_too_deep = 0_u64;
    while let Some(byte) = input.next() {
        match byte {
            b'{' | b'[' if levels.len() == DEEPEST => levels_too_deep += 1,
            b'}' | b']' if levels_too_deep > 0 => levels_too_deep -= 1,
            b'"' if levels_too_deep > 0 => {
                input.string(|_| {});
            }
            b'{' | b'[' => levels.push(Container {
                is_list: byte == b'[',
                key: (byte == b'[').then(|| b"0".to_vec()),
            }),
            b'}' | b']' => {
                let closed = levels.pop();
                found.is_whole = levels.is_empty() && closed.is_some_and(|it| !it.is_list);
            }
            b',' if levels_too_deep == 0 => {
                if let Some(level) = levels.last_mut() {
                    // Only a list's first item has a pointer here.
                    level.key = level.is_list.then(Vec::new);
                }
            }
            b'"' => match levels.last_mut() {
                Some(level) if level.key.is_none() => level.key = input.text(|_| {}),
                _ => found.value(&mut input, &pointer(&levels), wanted, patches),
            },
            _ => {}
        }
    }
    found
}

fn pointer(levels: &[Container]) -> Vec<u8> {
    let mut pointer = Vec::new();
    for level in levels {
        pointer.push(b'/');
        pointer.extend_from_slice(level.key.as_deref().unwrap_or_default());
    }
    pointer
}

impl Scanned {
    fn value(
        &mut self,
        input: &mut Input<impl BufRead>,
        pointer: &[u8],
        wanted: &[&'static str],
        patches: &[&str],
    ) {
        let Some(name) = wanted.iter().find(|name| name.as_bytes() == pointer) else {
            input.string(|_| {});
            return;
        };
        let is_patch = patches.contains(name);
        let text = input.text(|byte| {
            if is_patch {
                self.patched.push(byte);
            }
        });
        // Half a path would name another place.
        if let Some(text) = text {
            self.patched.push(b'\n');
            self.texts.insert(name, text.into());
        }
    }
}

/// An error in reading counts as the end.
struct Input<R: BufRead>(Peekable<Bytes<R>>);

impl<R: BufRead> Input<R> {
    fn next(&mut self) -> Option<u8> {
        self.0.next()?.ok()
    }

    /// The start of the string that has just been opened. `each` sees all of it.
    fn text(&mut self, mut each: impl FnMut(u8)) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        self.string(|byte| {
            each(byte);
            if text.len() < LONGEST {
                text.push(byte);
            }
        })?;
        Some(text)
    }

    /// Decodes the string that has just been opened. None if it is cut off.
    fn string(&mut self, mut each: impl FnMut(u8)) -> Option<()> {
        // `\u` escapes in a row, since one character can take two.
        let mut units: Vec<u16> = Vec::new();
        loop {
            let byte = self.next()?;
            let escaped = if byte == b'\\' { self.next() } else { None };
            if escaped == Some(b'u') {
                let unit = self.hexadecimal();
                units.push(unit);
                let is_first_half = (0xd800..0xdc00).contains(&unit);
                if is_first_half && units.len() == 1 {
                    continue;
                }
            }
            if !units.is_empty() {
                String::from_utf16_lossy(&units).bytes().for_each(&mut each);
                units.clear();
            }
            match escaped {
                None if byte == b'"' => return Some(()),
                None => each(byte),
                Some(b'u') => {}
                Some(b'n') => each(b'\n'),
                Some(b'r') => each(b'\r'),
                Some(b't') => each(b'\t'),
                Some(b'b') => each(0x08),
                Some(b'f') => each(0x0c),
                Some(other) => each(other),
            }
        }
    }

    /// Up to four digits.
    fn hexadecimal(&mut self) -> u16 {
        let mut number = 0;
        for _ in 0..4 {
            let next = self.0.peek().and_then(|byte| byte.as_ref().ok());
            let Some(digit) = next.and_then(|byte| char::from(*byte).to_digit(16)) else {
                break;
            };
            number = number * 16 + digit as u16;
            self.next();
        }
        number
    }
}
