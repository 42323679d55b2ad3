//! A generated plugin, an explorer on it, and what the system says about that process. It reads `/proc`.

use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, iter, thread};

use skilldelta::agent::Job;
use skilldelta::model::settings::Settings;
use skilldelta::tui::{Options, explore};

use crate::actor::{Actor, Script, Step, author, says, turn};
use crate::support::{Lab, Terminal};

/// Between two looks at the screen.
pub const GLANCE: Duration = Duration::from_micros(200);
const PATIENCE: Duration = Duration::from_secs(900);
const TICKS_PER_SECOND: f64 = 100.0;
const TOKEN_INTERVAL: Duration = Duration::from_millis(12);

pub struct Stage(Lab);

pub struct Explorer {
    pub terminal: Terminal,
    /// When it was started, or was last pressed a key in.
    pub since: Instant,
    pid_file: std::path::PathBuf,
}

pub struct Usage {
    pub cpu_seconds: f64,
    pub written: u64,
    pub megabytes: f64,
}

impl Stage {
    pub fn new(cases: usize) -> Self {
        let lab = Lab::new();
        lab.plugin("length-guard").skill("word-count", "Counts the words in a draft.", "Count them.");
        let graders = [
            ("skill-fired", "type: tool_used\ntool: Skill\ninput_match: word-count"),
            ("report-written", "type: file_exists\npath: report.md"),
            ("report-correct", "type: regex\ntarget: {source: file, path: report.md}\npattern: FAIL"),
            ("says-short", "type: regex\npattern: short"),
        ];
        for number in 0..cases {
            lab.case(&format!("case-{number:04}"), &format!("Draft {number}: count its words."), &graders);
        }
        Self(lab)
    }

    /// A folder of 100 plugins, with 200 skills and 1,500 prompts. Each tenth prompt suits another plugin's skill.
    pub fn marketplace() -> Self {
        let lab = Lab::new();
        fs::create_dir(lab.path("market")).unwrap();
        for plugin in 0..100 {
            let name = format!("plugin-{plugin:02}");
            lab.plugin(&name);
            for skill in [2 * plugin, 2 * plugin + 1] {
                lab.skill(&format!("skill-{skill:03}"), &format!("Knows topic{skill:03} well."), "Explain it.");
            }
            for number in 15 * plugin..15 * (plugin + 1) {
                let skill = 2 * plugin + number % 2;
                let topic = if number % 10 == 9 { (skill + 2) % 200 } else { skill };
                let grader = format!("type: tool_used\ntool: Skill\ninput_match: skill-{skill:03}");
                let prompt = format!("Prompt {number:04} on topic{topic:03}");
                lab.case(&format!("case-{number:04}"), &prompt, &[("fired", &grader)]);
            }
            fs::rename(lab.path("plugin"), lab.path(format!("market/{name}"))).unwrap();
        }
        fs::rename(lab.path("market"), lab.path("plugin")).unwrap();
        Self(lab)
    }

    /// Makes the plugin the root of a repository, with 25 kB of source in each file.
    pub fn with_source(self, files: usize) -> Self {
        self.0.write("plugin/.git/HEAD", "");
        for number in 0..files {
            self.0.write(format!("plugin/src/{}/{number}.js", number / 50), format!("{number:25000}"));
        }
        // The hashes of fresher files are not kept.
        thread::sleep(Duration::from_secs(2));
        self
    }

    pub fn megabytes_in(&self, folder: &str) -> f64 {
        let sizes = self.0.files(folder).into_iter().map(|file| self.0.path(file).metadata().unwrap().len());
        sizes.sum::<u64>() as f64 / 1e6
    }

    pub fn open(&self, script: &str, runs: u32) -> Explorer {
        let command =
            self.0.command(env::current_exe().unwrap().to_str().unwrap(), &format!("explore {script} {runs}"));
        Explorer { since: Instant::now(), terminal: command.terminal(160, 45), pid_file: self.0.path("pid") }
    }
}

impl Explorer {
    /// In milliseconds.
    pub fn time_until(&self, text: &str) -> f64 {
        while !self.terminal.screen().contains(text) {
            assert!(self.since.elapsed() < PATIENCE, "{text:?} never showed:\n{}", self.terminal.screen());
            thread::sleep(GLANCE);
        }
        self.since.elapsed().as_secs_f64() * 1e3
    }

    pub fn usage(&self) -> Usage {
        let process = format!("/proc/{}", fs::read_to_string(&self.pid_file).unwrap());
        let number = |file: &str, label: &str| -> u64 {
            let text = fs::read_to_string(file).unwrap();
            text.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
        };
        let stat = fs::read_to_string(format!("{process}/stat")).unwrap();
        let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        let ticks: f64 = user_and_system.map(|field| field.parse::<f64>().unwrap()).sum();
        Usage {
            cpu_seconds: ticks / TICKS_PER_SECOND,
            written: number(&format!("{process}/io"), "wchar:"),
            megabytes: number(&format!("{process}/status"), "VmRSS:") as f64 * 1024.0 / 1e6,
        }
    }
}

/// The other half of [`Stage::open`].
pub fn explore_if_asked() -> Option<ExitCode> {
    let [_, _, script, runs] =
        <[String; 4]>::try_from(Vec::from_iter(env::args())).ok().filter(|words| words[1] == "explore")?;
    fs::write("pid", std::process::id().to_string()).unwrap();
    let is_together = script == "together";
    let script = match script.as_str() {
        "streams" => streams,
        "long" => long,
        _ => author,
    };
    let mut settings = Settings { trusted: true, runs: runs.parse().ok(), jobs: Some(24), ..Settings::default() };
    settings.selection.target = "plugin".into();
    settings.selection.together = is_together;
    settings.grants.tools = vec!["Write".into()];
    let services = Actor(script).services(env::current_dir().unwrap().join("data"), 1000.0);
    tokio::runtime::Runtime::new().unwrap().block_on(explore(services, settings, Options::default())).unwrap();
    Some(ExitCode::SUCCESS)
}

pub fn now_micros() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64
}

fn streams(_: &Job) -> Script {
    let token = |index: usize| match index % 2 {
        0 => Step::Wait(TOKEN_INTERVAL),
        _ => Step::Token(format!("@{};{}", now_micros(), if index % 40 == 1 { "\n\n" } else { " " })),
    };
    Box::new(turn(iter::empty()).into_iter().take(2).chain((0..).map(token)))
}

fn long(_: &Job) -> Script {
    let message = |number: usize| {
        says(&(1..=10).map(|line| format!("This is **more** on line {}.\n", 10 * number + line)).collect::<String>())
    };
    Box::new(turn((0..10_000).map(message)).into_iter())
}
