//! What judges are asked and what they cost, on the real CLI.

use serde_json::json;

use crate::support::Lab;

const FLAGS: &str = "plugin --trust-plugin --runs 1 --ablation none --judge-model haiku";

#[test]
#[ignore = "drives the real CLI"]
fn judges_write_no_cache_and_cost_no_more_than_the_references_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    let judged = "type: llm\ncriteria: It answers the request.";
    let graders = ["a", "b", "c", "d"].map(|name| (name, format!("{judged} {name}")));
    lab.plugin("p").case("long", "Write.", &graders.each_ref().map(|(name, text)| (*name, text.as_str())));
    let bill_for_judges = |reply_bytes: usize, command: &dyn Fn() -> crate::support::Invocation| {
        let rules =
            json!([{"tools": false, "steps": [{"text": "PASS"}]}, {"steps": [{"text": "x".repeat(reply_bytes)}]}]);
        lab.model.play(json!({"cache": true, "rules": rules}));
        command().args(FLAGS).run().exits(0);
        let requests = lab.model.take_requests();
        let bills: Vec<_> =
            requests.iter().filter(|each| each.tools().is_empty()).filter_map(|each| each.bill).collect();
        assert!(!bills.is_empty() && bills.iter().all(|bill| bill.cache_write_5m + bill.cache_write_1h == 0));
        bills.iter().map(|bill| bill.price()).sum::<f64>()
    };

    for reply_bytes in [600, 20_000] {
        let ours = bill_for_judges(reply_bytes, &|| lab.skilldelta("run"));
        let theirs = bill_for_judges(reply_bytes, &|| lab.claude("plugin eval --no-publish"));
        assert!(ours <= theirs, "{ours} against {theirs} for a reply of {reply_bytes} bytes");
    }
}
