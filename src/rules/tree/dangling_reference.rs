//! A row whose script, recipe or variant does not exist.

use std::path::{Path, PathBuf};

use super::Pair;
use super::examples::{MASTER, SCRIPT};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::normalize;
use crate::base::suggest;
use crate::inferencex::Tree;
use crate::inferencex::layout::SETUP_FOLDERS;
use crate::inferencex::master::Row;
use crate::inferencex::references::{Kind, Reference};
use crate::rules::Rule;
use crate::srt::deployment::key;

pub(super) const RULE: Rule = Rule {
    id: RuleId::DanglingReference,
    checks: &[],
    summary: "a master row whose script, recipe, variant or setup script does not exist",
    why: "InferenceX looks for the file only once the job has its machine. A 1.x launcher also takes recipes from its \
          own clone of srt-slurm, so a missing `CONFIG_FILE` is an error only if its folder is in the tree. Otherwise \
          the row is counted in the summary. With `recipe-roots` in `recipec.toml` those folders are searched too, and \
          a recipe that is in none of them is a warning.\n\nIn 2.x every row needs an `srt-recipe`, whatever its framework. \
          A recipe's `setup_script` must be among the `configs` of the tree's multi-node recipes or of its srt-slurm. \
          That is an error only if srt-slurm is checked out.",
    bad: &[MASTER, ("benchmarks/single_node/fixed_seq_len/dsr1_fp8_b200_mtp.sh", SCRIPT.1)],
    good: &[SCRIPT],
};

/// Gives true if the row's recipe is taken to be in another repository.
pub(super) fn check(row: Row, references: &[Reference], tree: &Tree, diagnostics: &mut Vec<Diagnostic>) -> bool {
    check_naming(row, references, tree, diagnostics);
    let mut is_elsewhere = false;
    for reference in references {
        let Some(path) = tree.find(reference) else {
            let is_certain = !reference.may_be_elsewhere
                || reference.paths[0].parent().is_some_and(|folder| has_files_in(tree, folder));
            match (is_certain, tree.recipe_roots.is_empty()) {
                (true, _) => diagnostics.push(missing_file(Severity::Error, row, reference, tree)),
                (false, false) => diagnostics.push(missing_file(Severity::Warning, row, reference, tree)),
                (false, true) => is_elsewhere = true,
            }
            continue;
        };
        if tree.names_recipes_in_rows && tree.recipe(path).is_none() && tree.document(path).is_some() {
            let diagnostic = RULE.id.error(reference.span, format!("{} is no recipe", path.display()));
            diagnostics
                .push(diagnostic.help("a recipe has a `name`, `resources` and `roles`, at the top or under `base`"));
        }
        if let Some(recipe) = tree
            .recipe(path)
            .filter(|recipe| !reference.selector.is_empty() && recipe.selected(reference.selector).is_empty())
        {
            let selectors = recipe.variants.iter().map(|variant| variant.selector());
            let diagnostic = RULE
                .id
                .error(reference.span, format!("the recipe has no variant `{}`", reference.selector))
                .help("a selector is `base`, `override_NAME` or `zip_override_NAME[INDEX]`")
                .suggest(suggest::nearest(reference.selector, selectors));
            let first = recipe.variants.first().map_or(reference.span, |variant| variant.deployment.span);
            diagnostics.push(diagnostic.related(first, "the recipe is here"));
        }
    }
    is_elsewhere
}

pub(super) fn check_setup_script(Pair { reference, job, .. }: Pair, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let stated = job.get(key::SETUP_SCRIPT);
    let Some(script) = stated.text() else { return };
    let folders = SETUP_FOLDERS.map(|folder| [PathBuf::from(folder), Path::new(folder).join("patches")]).concat();
    if folders.iter().any(|folder| tree.has(&normalize(&folder.join(script)))) {
        return;
    }
    let [own, of_submodule] = SETUP_FOLDERS;
    let nearest = suggest::nearest_within(script, folders.iter().flat_map(|folder| files_in(tree, folder)), 2);
    let (severity, message) = if tree.has_folder(Path::new(of_submodule)) {
        (Severity::Error, format!("neither {own} nor {of_submodule} has `{script}`"))
    } else if nearest.is_some() || !tree.has_submodule {
        (Severity::Warning, format!("{own} has no `{script}`, and srt-slurm is not checked out"))
    } else {
        return;
    };
    let diagnostic = RULE.id.finding(severity, stated.span, message).help("add the script, or correct its name");
    diagnostics.push(diagnostic.suggest(nearest).related(reference.span, "this row runs the recipe"));
}

fn files_in<'a>(tree: &'a Tree, folder: &'a Path) -> impl Iterator<Item = &'a str> {
    tree.files_below(folder)
        .filter(move |path| path.parent() == Some(folder))
        .filter_map(|path| path.file_name()?.to_str())
}

fn has_files_in(tree: &Tree, folder: &Path) -> bool {
    files_in(tree, folder).next().is_some()
}

/// A row must name its recipe, and in the way of its generation.
fn check_naming(row: Row, references: &[Reference], tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    // llm-d was the last framework to move to srt-slurm, and a validator from before then names it.
    let has_own_launcher = row.key.framework() == "llmd-vllm" && tree.validator.has("llmd-vllm");
    if row.key.engine().is_none() && (!tree.names_recipes_in_rows || has_own_launcher) {
        return;
    }
    let key = row.key.fields;
    if tree.names_recipes_in_rows && key.get("srt-recipe-dir").is_none() {
        let diagnostic = RULE.id.error(key.span, "the entry names no folder of recipes");
        diagnostics.push(diagnostic.help("add `srt-recipe-dir: FOLDER`"));
    }
    let config_file = row.setting("CONFIG_FILE").or(row.setting("EVAL_CONFIG_FILE"));
    if let Some((_, span)) = config_file.filter(|_| tree.names_recipes_in_rows) {
        let diagnostic = RULE.id.error(span, "this tree's launcher refuses `CONFIG_FILE`");
        diagnostics
            .push(diagnostic.help("name the recipe with `srt-recipe-dir` on the entry and `srt-recipe` on the row"));
    } else if (tree.names_recipes_in_rows || row.key.is_multinode())
        && row.fields.get("srt-recipe").is_none()
        && references.iter().all(|reference| !matches!(reference.kind, Kind::Recipe | Kind::Script))
    {
        let help = match tree.names_recipes_in_rows {
            true => "add `srt-recipe: FILE`",
            false => "add `CONFIG_FILE=recipes/FILE` to the `additional-settings` of `prefill`",
        };
        diagnostics.push(RULE.id.error(row.fields.span, "the row names no recipe").help(help));
    }
}

fn missing_file(severity: Severity, row: Row, reference: &Reference, tree: &Tree) -> Diagnostic {
    let path = &reference.paths[0];
    let message = match reference.kind {
        Kind::Script => format!("`{}` needs the script {}, which does not exist", row.key.name, path.display()),
        _ if severity == Severity::Warning => "this recipe is neither in the tree nor under `recipe-roots`".into(),
        _ => format!("{} does not exist", path.display()),
    };
    let diagnostic = RULE.id.finding(severity, reference.span, message).subject(path.display().to_string());
    if reference.kind == Kind::Script {
        let help = "the name follows from `model-prefix`, `precision`, `runner`, `framework` and `spec-decoding`: \
                    add the script, or retire the key";
        return diagnostic.help(help).related(row.fields.span, "this row runs it");
    }
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let nearest = path.parent().and_then(|folder| suggest::nearest_within(name, files_in(tree, folder), 2));
    diagnostic.help("add the file, or correct its name").suggest(nearest)
}
