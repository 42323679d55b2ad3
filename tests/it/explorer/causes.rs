//! Known causes in the explorer.

use skilldelta::tui::Effect;

use super::desk::{Desk, length_guard};

#[test]
fn a_cause_is_told_on_both_screens_and_its_key_opens_the_line() {
    let lab = length_guard();
    lab.write("plugin/commands/word-count.md", "---\nargument-hint: x\ndescription: Runs the skill.\n---");
    let mut desk = Desk::open(lab);
    desk.run("r").shows("a command is also called word-count").shows("D causes and fixes");
    desk.press("2")
        .shows("a command is also called word-count")
        .press("1D")
        .shows("→ remove or rename the command")
        .press("\n");

    let [Effect::Edit(place)] = &desk.effects[..] else { panic!("{:?}", desk.effects) };
    assert_eq!((&place.file, place.line), (&desk.lab.path("plugin/commands/word-count.md"), 3));
}
