//! Bringing back a revision: what is named, what is left alone, and that it is all or nothing.

use std::fs;
use std::sync::Arc;

use skilldelta::engine::Command;
use skilldelta::model::digest::Digest;
use skilldelta::workspace::RestorePlan;

use super::rig::{APPLES, Bill, Rig, marketplace, orchard};
use crate::support::Lab;

fn named(lab: &Lab, plan: &RestorePlan) -> Vec<String> {
    let root = lab.path("plugin");
    plan.changes()
        .map(|each| format!("{:?} {}", each.action, each.file.strip_prefix(&root).unwrap().display()))
        .collect()
}

fn present(rig: &Rig) -> Digest {
    rig.board().status.revision
}

fn restore(rig: &mut Rig, plan: Arc<RestorePlan>) -> Bill {
    rig.send(Command::Restore(plan)).rest().bill()
}

#[test]
fn restoring_costs_nothing_and_can_be_undone() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    let (first, original) = (present(&rig), lab.read(APPLES));
    lab.replace(APPLES, "Knows", "Loves").write("plugin/skills/apples/more/kinds.md", "Gala");
    rig.save();
    let second = present(&rig);

    let plan = rig.plan_restore(first).unwrap();
    assert_eq!(named(&lab, &plan), ["Delete skills/apples/more/kinds.md", "Overwrite skills/apples/SKILL.md"]);
    assert_eq!((restore(&mut rig, plan), rig.run()), (Bill::default(), Bill::default()));
    assert_eq!((lab.read(APPLES), lab.files("plugin/skills/apples").len()), (original, 1));
    let plan = rig.plan_restore(second).unwrap();
    assert_eq!(restore(&mut rig, plan), Bill::default());
    assert_eq!(lab.read("plugin/skills/apples/more/kinds.md"), "Gala");
}

#[test]
fn a_skill_at_the_top_of_a_project_is_restored_without_the_project() {
    let lab = Lab::new();
    let write = |version: &str| {
        lab.write("plugin/SKILL.md", format!("---\ndescription: {version}\n---\nRun scripts/fill.py."));
        for file in ["scripts/fill.py", "references/form.md", "scripts/deploy.sh", "src/main.py", "hooks/use.js"] {
            lab.write(format!("plugin/{file}"), version);
        }
    };
    write("old");
    let mut rig = Rig::open(lab.case("any", "Hello", &[("any", "type: regex\npattern: .")]));
    let first = present(&rig);
    write("new");
    lab.write("plugin/notes/todo.md", "mine");
    let plan = rig.plan_restore(first).unwrap();
    assert_eq!(named(&lab, &plan), ["Overwrite SKILL.md", "Overwrite references/form.md", "Overwrite scripts/fill.py"]);
}

#[test]
fn the_modules_that_a_hook_imports_are_restored_with_it_and_never_deleted() {
    let lab = orchard();
    let hook = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "python3 ${CLAUDE_PLUGIN_ROOT}/run/guard.py"}]}]}}"#;
    lab.write("plugin/hooks/hooks.json", hook).write("plugin/run/guard.py", "from lib import rules");
    lab.write("plugin/lib/rules.py", "from . import words").write("plugin/lib/words.py", "old");
    lab.write("plugin/lib/unused.py", "old");
    let mut rig = Rig::open(&lab);
    let first = present(&rig);
    lab.write("plugin/run/guard.py", "from lib import rules, unused").write("plugin/lib/words.py", "new");

    let plan = rig.plan_restore(first).unwrap();
    assert_eq!(named(&lab, &plan), ["Overwrite lib/words.py", "Overwrite run/guard.py"]);
    restore(&mut rig, plan);
    assert_eq!((present(&rig), lab.read("plugin/lib/unused.py")), (first, "old".into()));
}

#[test]
fn a_file_that_changed_since_the_question_stops_the_whole_restore() {
    let lab = orchard();
    let mut rig = Rig::open(lab.write("plugin/skills/pears/old/kinds.md", "Bosc"));
    let first = present(&rig);
    lab.replace(APPLES, "Knows", "Loves").write("plugin/skills/apples/kinds.md", "Gala");
    fs::remove_dir_all(lab.path("plugin/skills/pears/old")).unwrap();
    let plan = rig.plan_restore(first).unwrap();

    lab.write("plugin/skills/pears/old/kinds.md", "Anjou");
    let contents = || lab.files("plugin").into_iter().map(|file| (lab.read(&file), file)).collect::<Vec<_>>();
    let before = contents();
    restore(&mut rig, plan);
    assert!(rig.notices[0].contains("kinds.md: it has changed"), "{:?}", rig.notices);
    assert_eq!(contents(), before);
}

#[test]
fn restoring_deletes_nothing_that_is_not_this_plugins() {
    let lab = marketplace();
    Rig::with(&lab, |setup| setup.settings.selection.name = Some("a".into())).run();
    let mut rig = Rig::open(&lab);
    let of_a_filtered_run = rig.board().history[0].id;
    assert_eq!(rig.plan_restore(of_a_filtered_run).unwrap().changes().count(), 0);

    let unlinked = present(&rig);
    lab.write("plugin/.git/HEAD", "").write("plugin/common/pears/SKILL.md", "---\ndescription: Knows pears.\n---\n");
    std::os::unix::fs::symlink("../../common/pears", lab.path("plugin/a/skills/pears")).unwrap();
    assert_eq!(rig.plan_restore(unlinked).unwrap().changes().count(), 0);
}

#[test]
fn a_plugin_that_no_case_loads_is_restored_too() {
    let lab = marketplace();
    fs::remove_dir_all(lab.path("plugin/b/evals")).unwrap();
    let mut rig = Rig::open(&lab);
    let first = present(&rig);
    lab.replace("plugin/b/skills/apples/SKILL.md", "Knows", "Loves");
    assert_eq!(named(&lab, &rig.plan_restore(first).unwrap()), ["Overwrite b/skills/apples/SKILL.md"]);
}
