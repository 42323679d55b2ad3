//! What a report takes from the stored runs: traces, what graders read, and what the mocks did.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::document::{
    Excerpt, MockCalls, MockReport, MockServerReport, MockToolReport, ReplayCounts, Report, RunReport, UnmockedCalls,
};
use super::page_steps;
use super::recordings::NewRecording;
use super::save::write_trace;
use crate::engine::{Archive, Board, Run};
use crate::grade::GraderInput;
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::evidence::Evidence;
use crate::model::grader::Check;
use crate::model::mock::{AnsweredBy, MockServer, Responder, server_id, tool_name};
use crate::model::run::{Ending, Purpose};
use crate::model::settings::{Servers, Settings};
use crate::os::parallel;

/// The bytes that an excerpt shows on each side of its match.
const EXCERPT_BYTES: usize = 400;

pub(super) struct EvidenceReader<'a> {
    pub board: &'a Board,
    pub archive: &'a Archive,
    pub settings: &'a Settings,
}

impl EvidenceReader<'_> {
    /// Completes every run, writes its trace into `folder` if there is one, and returns the agent mocks' answers.
    /// Transcripts can be large, so each is dropped before its thread opens the next.
    pub fn attach(&self, report: &mut Report, folder: Option<&Path>) -> Vec<io::Result<Vec<NewRecording>>> {
        let mut known = HashMap::new();
        for row in self.board.rows() {
            for cell in row.cells.iter().filter(|cell| cell.purpose == Purpose::Score) {
                known.extend(
                    cell.runs().filter_map(|run| Some(((&row.entry.id, run.record.id), (row.case()?, &cell.arm, run)))),
                );
            }
        }
        let allowance = page_steps::allowance(report.runs().count());
        let cases = report.cases.iter_mut().flat_map(|case| {
            let id = &case.dir;
            case.arms.runs_mut().map(move |run| (id, run))
        });
        parallel::map(cases.collect(), 1, |(id, report)| {
            let (case, arm, run) = known[&(id, report.id)];
            let evidence = match self.archive.evidence(report.id) {
                Ok(evidence) => evidence,
                // A run that never started left nothing.
                Err(_) if !run.record.ending.is_graded() => return Ok(Vec::new()),
                Err(error) => return Err(error),
            };
            report.steps = page_steps::of(&evidence.transcript, allowance);
            report.steps.extend(page_steps::of_logs(&evidence.logs, allowance));
            self.add_grader_inputs(report, case, run, &evidence);
            report.mocks = Some(self.mocks(case, arm, run, &evidence)).filter(|mocks| !mocks.servers.is_empty());
            if let Some(folder) = folder {
                write_trace(report, folder, &evidence.transcript)?;
            }
            Ok(NewRecording::among(evidence.mock_calls.as_deref().unwrap_or_default(), case, &run.record))
        })
    }

    fn add_grader_inputs(&self, report: &mut RunReport, case: &Case, run: &Run, evidence: &Evidence) {
        for (verdict, grade) in report.graders.iter_mut().zip(&run.grades) {
            let check = &case.graders[grade.grader].check;
            if matches!(check, Check::Llm { .. }) && !verdict.judge_votes.is_empty() {
                verdict.evidence = Some(self.archive.grader_input(check, evidence).text);
            } else if verdict.graded && !verdict.passed && !check.is_judged() {
                verdict.excerpt = Some(excerpt(self.archive.grader_input(check, evidence)));
            }
        }
    }

    fn mocks(&self, case: &Case, arm: &Arm, run: &Run, evidence: &Evidence) -> MockReport {
        let has_plugin = *arm != Arm::WITHOUT;
        let was_served =
            |server: &MockServer| evidence.mock_calls.is_some() && (has_plugin || server.declared_by.is_none());
        let served = || case.mocks.servers.iter().filter(|(_, server)| was_served(server));
        let mut servers: Vec<_> = served().map(|(_, server)| server_report(server)).collect();
        let mut warnings = Vec::new();
        let withholds = has_plugin && self.settings.grants.servers == Servers::Mocked;
        let withheld = if withholds { self.board.suite.unmocked_servers(case).collect() } else { Vec::new() };
        for (plugin, server) in withheld {
            let id = server_id(Some(&plugin.name), &server.name);
            warnings.push(format!("{id} has no mock and was not started"));
            let (server, kind) = (id.replace(':', "_"), "shadow".to_owned());
            servers.push(MockServerReport {
                server,
                kind,
                replay_pinned: None,
                withheld: Some(true),
                tools: Vec::new(),
            });
        }
        let mut unmocked = Vec::new();
        for (id, server) in served() {
            let name = &server.folder;
            let bare = server.tools.iter().filter(|(_, tool)| tool.input_schema.is_none());
            let bare: Vec<_> = bare.map(|(tool, _)| tool.as_str()).collect();
            if !bare.is_empty() {
                warnings.push(format!("{name}: _tools.json does not describe {}", bare.join(", ")));
            }
            for (called, &count) in &run.record.activity.tools {
                let Some(tool) = called.strip_prefix(&tool_name(id, "")) else { continue };
                if !server.tools.keys().any(|mocked| tool_name(id, mocked) == *called) {
                    unmocked.push(UnmockedCalls { tool: format!("{name}/{tool}"), count });
                }
            }
        }
        MockReport { servers, warnings, calls: calls_report(run, evidence, unmocked) }
    }
}

fn calls_report(run: &Run, evidence: &Evidence, unmocked: Vec<UnmockedCalls>) -> MockCalls {
    let calls = evidence.mock_calls.as_deref().unwrap_or_default();
    let answered = |by| calls.iter().filter(|call| call.answered_by == by).count();
    // The call that aborts a run gets no answer, so it is not among the others.
    let is_aborted = matches!(run.record.ending, Ending::Aborted(_));
    // A run is charged for its agent and its mocks together.
    let cost_usd = match evidence.transcript.finish() {
        Some(agent) if is_aborted || answered(AnsweredBy::Model) > 0 => {
            (run.record.usage.usd - agent.usage.usd).max(0.0)
        }
        _ => 0.0,
    };
    MockCalls {
        total: calls.len() + usize::from(is_aborted),
        errors: calls.iter().filter(|call| call.is_error).count(),
        unmocked,
        cost_usd,
        replay: ReplayCounts { hits: answered(AnsweredBy::Recording), misses: answered(AnsweredBy::Model) },
    }
}

fn server_report(server: &MockServer) -> MockServerReport {
    let mut pinned = 0;
    let mut tools = Vec::new();
    for (tool, mock) in &server.tools {
        let responder = match &mock.responder {
            Responder::Fixed { .. } => "fixed",
            Responder::Agent { recordings, .. } => {
                pinned += recordings.len();
                "agent"
            }
        };
        tools.push(MockToolReport { tool: tool.clone(), responder: responder.to_owned() });
    }
    MockServerReport {
        server: server.folder.clone(),
        kind: if server.declared_by.is_some() { "shadow" } else { "standalone" }.to_owned(),
        replay_pinned: (pinned > 0).then_some(pinned),
        withheld: None,
        tools,
    }
}

fn excerpt(GraderInput { title, text, marks }: GraderInput) -> Excerpt {
    let Some(mark) = marks.into_iter().next() else {
        let before = page_steps::shorten(&text, 2 * EXCERPT_BYTES);
        return Excerpt { title, before, marked: String::new(), after: String::new() };
    };
    let start = text.floor_char_boundary(mark.start.saturating_sub(EXCERPT_BYTES));
    let mark_end = text.floor_char_boundary(mark.end.min(mark.start + EXCERPT_BYTES));
    let end = text.floor_char_boundary(if mark_end < mark.end { mark_end } else { mark_end + EXCERPT_BYTES });
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    Excerpt {
        title,
        before: format!("{}{}", ellipsis(start > 0), &text[start..mark.start]),
        marked: text[mark.start..mark_end].to_owned(),
        after: format!("{}{}", &text[mark_end..end], ellipsis(end < text.len())),
    }
}
