//! A real editor, set up with the lines from the manual.

use std::env;
use std::path::Path;

use super::{COMMON, RECIPE};
use crate::support::{RECIPEC, Run, Sandbox, available, repository};

#[test]
fn it_shows_and_fixes_a_fault_completes_a_flag_and_jumps_to_a_profile() {
    if !available("nvim", &["--version"]) {
        return;
    }
    let manual = std::fs::read_to_string(repository("docs/editors.md")).unwrap();
    let blocks: Vec<&str> = manual.split("```lua\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let [current, older] = blocks.as_slice() else { panic!("the manual has two set-ups") };
    let sandbox = Sandbox::with(&[
        ("init.lua", &format!("if vim.fn.has('nvim-0.11') == 1 then\n{current}else\n{older}end\n")),
        ("session.lua", include_str!("neovim.lua")),
        ("common.recipe", COMMON),
        ("a.recipe", &RECIPE.replace("batch = 64", "batch = 64; env.A = '中文😀'; flags.trust-remote-coed = true")),
    ]);
    let inherited = env::var_os("PATH").unwrap();
    let folders = [Path::new(RECIPEC).parent().unwrap().to_owned()].into_iter().chain(env::split_paths(&inherited));
    let mut nvim = sandbox.command("nvim");
    nvim.args(["--headless", "-n", "-i", "NONE", "-u", "init.lua", "a.recipe", "-c", "luafile session.lua"]);
    nvim.env("PATH", env::join_paths(folders).unwrap()).stdin(std::process::Stdio::null());
    for variable in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"] {
        nvim.env(variable, sandbox.path("home"));
    }
    Run::of(&mut nvim)
        .exits(0)
        .says("diagnostic: line 4, trust-remote-coed\n")
        .says("fixed:   batch = 64; env.A = '中文😀'; flags.trust-remote-code = true\n")
        .says("completed:   env.B = '中文😀'; flags.watchdog-timeout\n")
        .says("jumped: common.recipe, profile h200-sglang {\n");
}
