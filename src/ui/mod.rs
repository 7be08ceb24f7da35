//! All that the user sees or types: wording, tables, times, the picker and the browser.

pub mod arguments;
pub mod browser;
mod hints;
pub mod logging;
pub mod pager;
pub mod patch_line;
pub mod picker;
mod progress;
mod screen;
pub mod shell_function;
pub mod table;
pub mod terminal;
pub mod words;

pub use progress::Progress;
