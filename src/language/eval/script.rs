//! What a script needs to start a job's one server itself.

use foldhash::HashSet;

use super::Point;
use super::role::is_variable_name;
use crate::base::value::{Formula, Map, Text, Value};
use crate::engine::{self, Command, Engine, Layout};
use crate::expr::{self, Datum, Failed, Setting, Test};
use crate::srt::{Extras, Target, derive};

/// All that the emitters of scripts can read. The tests of `conc` that were made while it was computed are therefore
/// the ones that split a band into segments.
pub(crate) struct Script {
    pub(crate) engine: &'static dyn Engine,
    pub(crate) command: Command,
    /// The flags that the command was made from.
    pub(crate) flags: Map,
    /// Every variable that srtctl would give the worker, as the worker would see it.
    pub(crate) env: Map,
    pub(crate) layout: Layout,
    pub(crate) speculates: bool,
    /// What the engine loads when the caller names no folder, and the name that it serves.
    pub(crate) model: Text,
    pub(crate) extras: Extras,
    /// What must hold for another amount of host memory than `extras.dram` to give this script too.
    pub(crate) dram_tests: Vec<Test>,
}

impl Point<'_> {
    /// `None` for a job that only srtctl can start. `usual` is for a recipe that has no `srt-version`.
    pub(crate) fn script(&mut self, usual: Target) -> Result<Option<Script>, Failed> {
        let (sized, extras, model) = (self.sized_roles(), self.extras(), self.facts(Setting::Model));
        let (sized, (model, _), engine) = (sized?, model?, engine::of(self.engine()?));
        let (flags, mut env) = sized.roles[0].settings.pinned(engine.kind());
        let command = if sized.is_one_worker_on_one_node() { engine.command(&flags, self.release()?) } else { None };
        let Some(command) = command else { return Ok(None) };
        let mut fields = derive::variable_fields(usual.schema);
        // The schema only orders the two fields. Reading it without need would split a band at each `srt-version`.
        if self.stated(Setting::Srt, fields[0], None)?.is_some()
            && self.stated(Setting::Srt, fields[1], None)?.is_some()
        {
            fields = derive::variable_fields(self.target(usual)?.schema);
        }
        for path in fields {
            self.add_variables(path, &mut env)?;
        }
        let (layout, speculates) = (engine.layout(&flags), engine.speculation(&flags, &env).is_some());
        derive::undouble_braces(engine.kind(), &mut env);
        let name = model.stated.get("repo").or(model.stated.get("path")).map(|node| node.to_text()).unwrap_or_default();
        let model = name.strip_prefix("hf:").unwrap_or(&name).into();
        let dram_tests = self.tests_of(&Formula::Dram);
        Ok(Some(Script { engine, command, flags, env, layout, speculates, model, extras, dram_tests }))
    }

    /// Adds the variables of a field of `srt`. One that no shell could export does not reach srtctl's workers either.
    fn add_variables(&mut self, path: &[&str], env: &mut Map) -> Result<(), Failed> {
        let Some(item) = self.kept(Setting::Srt, path)? else { return Ok(()) };
        let Datum::Map(record) = &item.datum else { return Ok(()) };
        for field in record.content.values() {
            if matches!(field.item.datum, Datum::List(_) | Datum::Map(_)) {
                expr::pin(&field.item.datum, &mut self.ledger);
            }
        }
        for mut entry in item.into_node().value.into_map().unwrap_or_default() {
            if is_variable_name(&entry.key) && !entry.node.is_null() {
                entry.node.value = Value::Str(entry.node.to_text());
                env.insert(entry);
            }
        }
        Ok(())
    }

    /// The tests made so far that involve `conc` or `dram`, each once.
    pub(crate) fn tests_of(&self, variable: &Formula) -> Vec<Test> {
        let mut seen = HashSet::default();
        self.ledger.tests.iter().filter(|test| test.mentions(variable) && seen.insert(*test)).cloned().collect()
    }
}
