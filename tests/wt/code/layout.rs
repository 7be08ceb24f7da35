//! The code keeps to the map in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::{Item, UseTree};

const LAYERS: &str = "commands guard agents session setup ui backup tree write steps git_hooks import history snapshot inspect vault state git os error name text";
const CORE: &str =
    "backup tree write steps git_hooks import history snapshot inspect vault state git os";

/// A module's path from the crate's root.
type Module = Vec<String>;

fn sources(folder: &Path, module: &Module, found: &mut BTreeMap<Module, String>) {
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let below = if name == "mod" {
            module.clone()
        } else {
            [&module[..], &[name]].concat()
        };
        if path.is_dir() {
            sources(&path, &below, found);
        } else if !["lib", "main", "tests"].contains(&below.last().unwrap().as_str()) {
            found.insert(below, std::fs::read_to_string(path).unwrap());
        }
    }
}

fn all_sources() -> BTreeMap<Module, String> {
    let mut found = BTreeMap::new();
    sources(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &Vec::new(),
        &mut found,
    );
    found
}

fn flatten(tree: &UseTree, mut path: Module, found: &mut Vec<Module>) {
    match tree {
        UseTree::Path(next) => {
            match next.ident.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.into()),
            }
            flatten(&next.tree, path, found);
        }
        UseTree::Group(group) => group
            .items
            .iter()
            .for_each(|item| flatten(item, path.clone(), found)),
        UseTree::Name(last) if last.ident != "self" => {
            found.push([path, vec![last.ident.to_string()]].concat())
        }
        _ => found.push(path),
    }
}

/// The full path of each name that a module imports.
fn imports(module: &Module, source: &str) -> Vec<Module> {
    let mut found = Vec::new();
    for item in syn::parse_file(source).unwrap().items {
        if let Item::Use(import) = item {
            flatten(&import.tree, module.clone(), &mut found);
        }
    }
    found
}

/// The file that a name comes from, past any re-export.
fn origin(path: &Module, all: &BTreeMap<Module, Vec<Module>>) -> Module {
    let length = (0..=path.len())
        .rev()
        .find(|length| all.contains_key(&path[..*length]))
        .unwrap_or(0);
    let (module, name) = (path[..length].to_vec(), path.get(length));
    let is_passed_on = |import: &&Module| {
        import.last() == name && import.len() > length + 1 && all.contains_key(&import[..=length])
    };
    all.get(&module)
        .and_then(|imports| imports.iter().find(is_passed_on))
        .map_or(module, |import| origin(import, all))
}

/// Between the files and folders of each folder. What a `mod.rs` itself defines is shared by its files.
fn dependencies() -> BTreeSet<(Module, Module)> {
    let all: BTreeMap<_, _> = all_sources()
        .iter()
        .map(|(module, source)| (module.clone(), imports(module, source)))
        .collect();
    let mut edges = BTreeSet::new();
    for (from, imports) in &all {
        for to in imports.iter().map(|import| origin(import, &all)) {
            if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                edges.insert((from[..=depth].to_vec(), to[..=depth].to_vec()));
            }
        }
    }
    edges
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut edges = dependencies();
    assert!(edges.len() > 200);
    loop {
        let before = edges.clone();
        edges.retain(|(from, to)| {
            before.iter().any(|(other, _)| other == to)
                && before.iter().any(|(_, other)| other == from)
        });
        if edges == before {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:?}");
}

#[test]
fn folders_import_only_from_those_below() {
    for (module, source) in all_sources() {
        for above in LAYERS.split(' ').take_while(|layer| *layer != module[0]) {
            assert!(
                !source.contains(&format!("crate::{above}")),
                "{module:?} uses {above}"
            );
        }
    }
    let depth = |module: &Module| {
        LAYERS
            .split(' ')
            .position(|layer| layer == module[0])
            .unwrap()
    };
    assert!(
        dependencies()
            .iter()
            .all(|(from, to)| depth(from) <= depth(to))
    );
}

#[test]
fn the_core_prints_nothing() {
    for (module, source) in all_sources()
        .iter()
        .filter(|(module, _)| CORE.split(' ').any(|core| core == module[0]))
    {
        assert!(
            !["print!", "println!", "io::stdout"]
                .iter()
                .any(|word| source.contains(word)),
            "{module:?}"
        );
    }
}

#[test]
fn the_core_has_typed_errors_and_words_no_hint() {
    for (module, source) in all_sources() {
        if CORE.split(' ').any(|core| core == module[0]) {
            for call in ["(failure(", "(refusal(", ".hint(", "impl Explained"] {
                assert!(!source.contains(call), "{module:?}: {call}");
            }
        }
    }
}
