//! The shape of the workspace: which crates and files may depend on which. It reads the source as text.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use linkstone_tests::repository;

#[test]
fn a_crate_depends_only_on_crates_above_it_in_the_code_map() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let code_map = page.split("\n## ").find(|section| section.starts_with("Code map")).unwrap();
    let first_cells = code_map.lines().filter_map(|line| line.strip_prefix("| ")?.split(" |").next());
    let order: Vec<_> =
        first_cells.flat_map(|cell| cell.split(", ")).map(|name| name.trim_matches(['`', '/'])).collect();
    let rank = |folder: &str| {
        order
            .iter()
            .position(|name| *name == folder)
            .unwrap_or_else(|| panic!("the code map lacks {folder}/"))
    };
    for folder in crates() {
        let (manifest, own_rank) =
            (fs::read_to_string(repository().join(&folder).join("Cargo.toml")).unwrap(), rank(&folder));
        for dependency in
            manifest.lines().filter_map(|line| line.strip_prefix("linkstone-")?.split(['.', ' ']).next())
        {
            assert!(rank(dependency) < own_rank, "{folder}/ depends on {dependency}/, which is below it");
        }
    }
}

/// A module and its own submodules are one unit: the parent holds what they share, and calls them.
#[test]
fn no_two_files_of_a_crate_import_each_other() {
    let mut circles = Vec::new();
    for folder in crates() {
        let mut sources = Sources::new();
        read_sources(&repository().join(&folder).join("src"), &[], &mut sources);
        circles.extend(circles_in(&sources).into_iter().map(|circle| format!("{folder}: {circle}")));
    }
    assert!(circles.is_empty(), "these files import each other: {circles:#?}");
}

#[test]
fn a_circle_is_found_through_re_exports_and_inline_paths() {
    let sources = [
        ("", "pub use a::{A as First, Other};\npub use b::c::C;"),
        ("a", "use crate::{b::{self}, C};"),
        ("b", "// crate::First\nuse self::c::C;"),
        ("b::c", "use super::*;\nfn f(_: super::super::First) {}"),
    ];
    let sources = sources.map(|(name, text)| (segments(name), text.to_owned())).into();
    assert_eq!(circles_in(&sources), ["a and b::c"]);
}

type ModulePath = Vec<String>;
type Sources = BTreeMap<ModulePath, String>;
/// For each module, the names that it imports and the paths that they stand for.
type Imports = BTreeMap<ModulePath, Vec<(String, ModulePath)>>;

fn crates() -> BTreeSet<String> {
    let folders = entries(repository()).filter(|folder| folder.join("Cargo.toml").exists());
    folders.map(|folder| folder.file_name().unwrap().to_str().unwrap().to_owned()).collect()
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path())
}

fn read_sources(dir: &Path, module: &[String], sources: &mut Sources) {
    for path in entries(dir) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_parent = name == "mod" || module.is_empty() && ["lib", "main"].contains(&name);
        let module: ModulePath =
            module.iter().cloned().chain((!is_parent).then(|| name.to_owned())).collect();
        if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
}

fn circles_in(sources: &Sources) -> Vec<String> {
    let imports: Imports = sources.iter().map(|(module, text)| (module.clone(), imports_in(text))).collect();
    let mut edges = BTreeSet::new();
    for (module, paths) in &imports {
        edges.extend(
            paths.iter().filter_map(|(_, path)| Some((module.clone(), resolve(&imports, module, path)?))),
        );
    }
    let circles =
        edges.iter().filter(|(a, b)| a < b && !b.starts_with(a) && edges.contains(&(b.clone(), a.clone())));
    circles.map(|(a, b)| format!("{} and {}", a.join("::"), b.join("::"))).collect()
}

/// The `use` declarations, and the paths in code that start with `crate` or `super`. Unit tests are left out.
fn imports_in(text: &str) -> Vec<(String, ModulePath)> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = String::from_iter(code.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]));
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut found = Vec::new();
    for (at, _) in code.match_indices("use ").filter(|(at, _)| !code[..*at].ends_with(is_word)) {
        let tree = code[at + "use ".len()..].split(';').next().unwrap();
        // `use a::{b, c::{d as e}}` gives `a::b` and `a::c::d`, the latter under the name `e`.
        let mut prefixes = vec![String::new()];
        for piece in format!("{tree},").split_inclusive(['{', '}', ',']) {
            let (item, end) = piece.split_at(piece.len() - 1);
            let path = format!("{}{}", prefixes.last().map_or("", String::as_str), item.trim());
            if end == "{" {
                prefixes.push(path);
                continue;
            }
            if !item.trim().is_empty() {
                let path = path.trim_end_matches("::self");
                let name = path.rsplit([':', ' ']).next().unwrap();
                found.push((name.to_owned(), segments(path.split(' ').next().unwrap())));
            }
            if end == "}" {
                prefixes.pop();
            }
        }
    }
    let words = code.split(|c| !is_word(c) && c != ':');
    let inline = words.filter(|word| word.starts_with("crate::") || word.starts_with("super::"));
    found.extend(inline.map(|path| (String::new(), segments(path))));
    found
}

/// The module that defines what `path` names in `from`. `None` if that is in another crate.
fn resolve(imports: &Imports, from: &[String], path: &[String]) -> Option<ModulePath> {
    let mut module = from.to_vec();
    for (n, segment) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(segment)].concat();
        match segment.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if imports.contains_key(&child) => module = child,
            _ if n == 0 => return None,
            _ => {
                let Some((_, origin)) = imports.get(&module)?.iter().find(|(name, _)| name == segment) else {
                    break;
                };
                return resolve(imports, &module, origin);
            }
        }
    }
    Some(module)
}

fn segments(path: &str) -> ModulePath {
    path.split("::").filter(|segment| !segment.is_empty()).map(str::to_owned).collect()
}
