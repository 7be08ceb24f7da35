//! A type for each kind of name. All are bytes, and none passes for another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use bstr::{BStr, BString};
use serde::{Deserialize, Serialize};

macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(from = "Spelling", into = "Spelling")]
        pub struct $name(pub BString);

        impl $name {
            pub fn of(bytes: impl AsRef<[u8]>) -> Self {
                Self(bytes.as_ref().into())
            }

            pub fn as_bstr(&self) -> &BStr {
                self.0.as_ref()
            }
        }

        impl Deref for $name {
            type Target = BString;

            fn deref(&self) -> &BString {
                &self.0
            }
        }

        impl AsRef<[u8]> for $name {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        impl Borrow<BStr> for $name {
            fn borrow(&self) -> &BStr {
                self.0.as_ref()
            }
        }

        impl Borrow<[u8]> for $name {
            fn borrow(&self) -> &[u8] {
                &self.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<Spelling> for $name {
            fn from(spelling: Spelling) -> Self {
                match spelling {
                    Spelling::Text(text) => Self(text.into()),
                    Spelling::Bytes(bytes) => Self(bytes.into()),
                }
            }
        }

        impl From<$name> for Spelling {
            fn from(name: $name) -> Self {
                String::from_utf8(name.0.into())
                    .map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
            }
        }

        name_type!($name is made of BString, Vec<u8>, String, &BStr, &[u8], &str);
        name_type!($name compares with BStr, [u8], str, &BStr, &[u8], &str);
    };
    ($name:ident is made of $($bytes:ty),*) => {$(
        impl From<$bytes> for $name {
            fn from(bytes: $bytes) -> Self {
                Self(bytes.into())
            }
        }
    )*};
    ($name:ident compares with $($bytes:ty),*) => {$(
        impl PartialEq<$bytes> for $name {
            fn eq(&self, other: &$bytes) -> bool {
                self.0 == *other
            }
        }

        impl PartialEq<$name> for $bytes {
            fn eq(&self, other: &$name) -> bool {
                other == self
            }
        }
    )*};
}

name_type! {
    /// A local branch, without `refs/heads/`.
    BranchName
}

name_type! {
    /// A path in a checkout as git spells it: from the top folder, which is the empty path.
    RepoPath
}

name_type! {
    /// Any other bytes that a JSON file has, such as a tree's name or a folder's full path.
    Raw
}

/// In JSON a name is a string where it is UTF-8, and else an array of numbers.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}
