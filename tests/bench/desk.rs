//! The generated plugin that both tools are timed on, the edits made to it, and the model's part.

use serde_json::{Value, json};

use crate::support::{Lab, Request};

const SKILLS: [&str; 6] = ["changelog", "standup", "postmortem", "release-notes", "runbook", "handover"];
const PROSE: &str = "The section covers what changed, who it affects and what they should do next. ";

const FIRST_TOKEN_MS: f64 = 1200.0;
const JUDGE_FIRST_TOKEN_MS: f64 = 800.0;
const TOKENS_PER_SECOND: f64 = 80.0;

#[derive(Clone, Copy)]
pub struct Desk {
    pub skills: usize,
    pub cases: usize,
    /// Judged graders a case.
    pub judges: usize,
    /// Pads each transcript to this size. The model then writes at full speed, or a run would take hours.
    pub transcript_bytes: Option<usize>,
    /// The model turns away requests beyond this many at once.
    pub at_once: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wording {
    Plain,
    /// Fires only once the description mentions it.
    Casual,
    NearMiss,
}

impl Desk {
    pub const USUAL: Self = Self::with_skills(3);

    /// Two cases that should fire each skill, and a near miss for every skill but the first.
    pub const fn with_skills(skills: usize) -> Self {
        Self { skills, cases: 3 * skills - 1, judges: 1, transcript_bytes: None, at_once: None }
    }

    /// How long the model spends on a request at pace 1.
    pub fn model_seconds(request: &Request) -> f64 {
        let Some(bill) = request.bill else { return 0.0 };
        let first_token_ms = if request.tools().is_empty() { JUDGE_FIRST_TOKEN_MS } else { FIRST_TOKEN_MS };
        first_token_ms / 1000.0 + bill.output as f64 / TOKENS_PER_SECOND
    }

    pub fn set_up(self, pace: f64) -> Lab {
        let lab = Lab::with_claude();
        lab.plugin("desk").model.play(self.script(pace));
        let skills = &SKILLS[..self.skills];
        for skill in skills {
            lab.skill(skill, &format!("Drafts a {skill}."), "Use the house format.");
        }
        let kinds = skills
            .iter()
            .flat_map(|&skill| [Wording::Plain, Wording::Casual, Wording::NearMiss].map(|wording| (skill, wording)));
        let kinds = kinds.filter(|kind| *kind != (SKILLS[0], Wording::NearMiss));
        for (number, (skill, wording)) in kinds.cycle().take(self.cases).enumerate() {
            self.write_case(&lab, number, skill, wording);
        }
        lab
    }

    fn write_case(self, lab: &Lab, number: usize, skill: &str, wording: Wording) {
        let fired = format!("type: tool_used\ntool: Skill\ninput_match: '\"(?:desk:)?{skill}\"'");
        let formatted = "type: regex\ntarget: {source: file, path: out.md}\npattern: HOUSE FORMAT";
        let request = |manner| {
            let graders = vec![("fired".to_owned(), fired.clone()), ("format".to_owned(), formatted.to_owned())];
            (format!("A {manner} request for a {skill}, saved as out.md."), graders)
        };
        let (prompt, mut graders) = match wording {
            Wording::Plain => request("plain"),
            Wording::Casual => request("casual"),
            Wording::NearMiss => {
                let quiet = ("quiet".to_owned(), format!("{fired}\nmin: 0\nmax: 0\narm: both"));
                (format!("What does the word {skill} mean?"), vec![quiet])
            }
        };
        graders.extend((1..=self.judges).map(|part| {
            (format!("helpful-{part}"), format!("type: llm\ncriteria: PASS if the reply meets need {part}."))
        }));
        let graders: Vec<_> = graders.iter().map(|(name, yaml)| (name.as_str(), yaml.as_str())).collect();
        // The number keeps any two prompts apart, so that no case can borrow another's runs.
        let prompt = format!("---\nallowed_tools: [Read, Write, Skill]\n---\n{prompt} Ticket {number}.");
        lab.case(&format!("case-{number}"), &prompt, &graders);
    }

    /// Four turns with the skill, two without.
    fn script(self, pace: f64) -> Value {
        // A transcript holds the last reply twice.
        let closing = PROSE.repeat(self.transcript_bytes.map_or(6, |bytes| bytes / 2 / PROSE.len()));
        let draft = |heading: &str| {
            let content = format!("{heading}\n{}", PROSE.repeat(8));
            [
                json!({"tool": "Write", "input": {"file_path": "$CWD/out.md", "content": content}}),
                json!({"text": closing}),
            ]
        };
        let vote = json!({"text": "PASS", "first_token_ms": JUDGE_FIRST_TOKEN_MS * pace});
        let mut rules = vec![json!({"tools": false, "steps": [vote]})];
        for skill in &SKILLS[..self.skills] {
            let opening = [
                json!({"tool": "Skill", "input": {"skill": format!("desk:{skill}")}}),
                json!({"tool": "Glob", "input": {"pattern": "*.md"}}),
            ];
            let steps = [opening, draft("HOUSE FORMAT")].concat();
            for (manner, listed) in [("plain", ""), ("casual", ", even casually")] {
                let when = [format!("A {manner} request for a {skill}"), format!("Drafts a {skill}{listed}")];
                rules.push(json!({"when": when, "steps": steps}));
            }
        }
        rules.push(json!({"when": ["saved as out.md"], "steps": draft("Draft")}));
        rules.push(json!({"steps": [{"text": PROSE.repeat(5)}]}));
        let tokens_per_s = (pace > 0.0 && self.transcript_bytes.is_none()).then(|| TOKENS_PER_SECOND / pace);
        json!({
            "first_token_ms": FIRST_TOKEN_MS * pace,
            "tokens_per_s": tokens_per_s,
            "cache": true,
            "at_once": self.at_once,
            "rules": rules,
        })
    }
}

/// An author's saves, in the order in which they are made.
#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Description,
    Body,
    Grader,
    OtherDescription,
}

impl Edit {
    pub fn earlier(self) -> impl Iterator<Item = Self> {
        [Self::Description, Self::Body, Self::Grader].into_iter().take_while(move |edit| *edit != self)
    }

    pub fn make(self, lab: &Lab) {
        let (file, old, new) = match self {
            Self::Description => ("skills/changelog/SKILL.md", "a changelog.", "a changelog, even casually."),
            Self::Body => ("skills/changelog/SKILL.md", "house format", "house format, briefly"),
            Self::Grader => ("evals/case-0/graders/format.md", "HOUSE FORMAT", "^Draft"),
            Self::OtherDescription => ("skills/postmortem/SKILL.md", "a postmortem.", "a postmortem, even casually."),
        };
        lab.replace(format!("plugin/{file}"), old, new);
    }
}
