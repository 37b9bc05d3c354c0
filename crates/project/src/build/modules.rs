//! Finds which C++20 module interfaces each unit imports. A replay compiles those privately, since
//! the build's compiled interfaces may be missing or stale.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::compile_command::{CompileCommand, Module};
use crate::fs::file_kind::{has_extension, is_module_interface};
use crate::fs::read_text;

#[derive(Debug, Default, PartialEq, Eq)]
struct Declarations {
    provided: Option<String>,
    imported: Vec<String>,
}

/// Finds the module and import declarations in `source`. The standard requires each one to start a
/// line and to end on that line.
fn scan_declarations(source: &str) -> Declarations {
    let mut declarations = Declarations::default();
    let mut primary_name = String::new();
    for line in source.lines() {
        let Some((declaration, _)) = line.split_once(';') else { continue };
        let declaration = declaration.split('[').next().unwrap_or_default().replace(':', " :");
        let mut words = declaration.split_whitespace().peekable();
        let is_exported = words.next_if_eq(&"export").is_some();
        let keyword = words.next();
        let name: String = words.collect();
        let is_name = !name.is_empty()
            && name
                .chars()
                .all(|character| character.is_alphanumeric() || "_.:".contains(character));
        match keyword {
            Some("module") if is_name && !name.starts_with(':') => {
                primary_name = name.split(':').next().unwrap_or_default().into();
                if is_exported || name.contains(':') {
                    declarations.provided = Some(name);
                } else {
                    declarations.imported.push(name);
                }
            }
            Some("import") if is_name && name.starts_with(':') => {
                declarations.imported.push(format!("{primary_name}{name}"))
            }
            Some("import") if is_name => declarations.imported.push(name),
            _ => {}
        }
    }
    declarations
}

fn uses_modules(command: &CompileCommand) -> bool {
    let is_module_flag = |flag: &String| {
        flag.starts_with("-fmodule-file=") || flag.starts_with("-fprebuilt-module-path")
    };
    is_module_interface(&command.source)
        || command.flags.common.iter().any(is_module_flag)
        || command.flags.response_files.iter().any(|file| has_extension(file, &["modmap"]))
}

/// Appends to `order` the modules among `names` and those that they import, dependencies first.
fn sort_imports<'d>(
    names: &'d [String],
    providers: &BTreeMap<&str, (&PathBuf, &'d Declarations)>,
    visited: &mut Vec<&'d str>,
    order: &mut Vec<String>,
) {
    for name in names {
        if let Some((_, declarations)) = providers.get(name.as_str())
            && !visited.contains(&name.as_str())
        {
            visited.push(name);
            sort_imports(&declarations.imported, providers, visited, order);
            order.push(name.clone());
        }
    }
}

/// Sets `imports` in each of `commands`, and removes the `-fmodule-file` flags of the modules that
/// `commands` provide.
pub(super) fn resolve_imports(commands: &mut BTreeMap<PathBuf, CompileCommand>) {
    if !commands.values().any(uses_modules) {
        return;
    }
    let declarations: BTreeMap<PathBuf, Declarations> = commands
        .keys()
        .map(|source| (source.clone(), scan_declarations(&read_text(source).unwrap_or_default())))
        .collect();
    let providers: BTreeMap<&str, _> = declarations
        .iter()
        .filter_map(|(source, declared)| Some((declared.provided.as_deref()?, (source, declared))))
        .collect();

    let mut imported_names = BTreeMap::new();
    for (source, CompileCommand { flags, .. }) in commands.iter_mut() {
        let mut names = declarations[source].imported.clone();
        flags.common.retain(|flag| {
            let name_and_path =
                flag.strip_prefix("-fmodule-file=").and_then(|value| value.split_once('='));
            let provided = name_and_path.filter(|(name, _)| providers.contains_key(name));
            names.extend(provided.map(|(name, _)| name.to_owned()));
            provided.is_none()
        });
        let mut order = Vec::new();
        sort_imports(&names, &providers, &mut Vec::new(), &mut order);
        imported_names.insert(source.clone(), order);
        if declarations[source].provided.is_some() {
            flags.language = Some("c++-module".into());
        }
    }
    let modules: BTreeMap<&str, Arc<Module>> = providers
        .iter()
        .map(|(&name, &(source, _))| {
            let module = Module {
                name: name.into(),
                command: commands[source].clone(),
                imported_names: imported_names[source].clone(),
            };
            (name, Arc::new(module))
        })
        .collect();
    for (source, command) in commands {
        command.imports =
            imported_names[source].iter().map(|name| modules[name.as_str()].clone()).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scans_interfaces_partitions_and_implementation_units() {
        let declarations = scan_declarations(
            "module;\n#include <x>\nexport module a.b : part [[x]];\n\
             export import :other;\nimport c;\n\
             import <vector>;\nmodule :private;\n// import d;\nmodule = 3;",
        );
        assert_eq!(declarations.provided.as_deref(), Some("a.b:part"));
        assert_eq!(declarations.imported, ["a.b:other", "c"]);
        assert_eq!(
            scan_declarations("module m;"),
            Declarations { provided: None, imported: vec!["m".into()] }
        );
    }
}
