//! Takes what is private out of text that is about to be written where it may be committed.
//!
//! `Secrets` masks values that it has been told. Old text may hold any, so this goes by their shapes too.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::dirs;
use super::secrets::{MASK, Secrets, is_secret};

fn pattern(parts: &[&str]) -> Regex {
    Regex::new(&parts.join("|")).expect("valid")
}

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\z))",
        r"(?-u:\b)(?:sk|rk|pk)[-_][A-Za-z0-9_-]{16,}",
        r"(?-u:\b)(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|pypi-|whsec_|AIza|ya29\.)[A-Za-z0-9_.-]{10,}",
        r"(?-u:\b)(?:hf|npm)_[A-Za-z0-9]{30,}",
        r"(?-u:\b)(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"(?-u:\b)eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    ])
});

/// In each form the first group stays, and the rest is the secret.
static AFTER_A_LEAD_IN: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        r"(?i)((?-u:\b)bearer +|authorization: *(?:basic|token) +)[A-Za-z0-9_.~+/=-]{8,}",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[A-Za-z0-9_/-]+",
        r"(?i)((?-u:\b)pass(?:word|phrase) is:? +)\S*[^\s\p{L}.,]\S*",
        r"(?i)((?:key|token|secret)(?: is)? +)[A-Za-z0-9_/+=-]{8,}[0-9][A-Za-z0-9_/+=-]{8,}",
        r"(?i)((?-u:\b)cookie: *)[^\s=]+=[^\n'\x22]+",
        r"(curl .*(?:-u|--user) +\S*?:)\S+",
        r"(?i)(--(?:password|token|secret|api-key) +)[^\s-]\S+",
    ]
    .map(|form| pattern(&[form]))
});

static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"(://[^\s/:@]*:)[^\s/]+@"]));

/// `NAME=value` or `"name": "value"`, for a name that may be a secret's.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?<name>[a-z0-9_-]*(?:key|token|secret|pass|pwd|credential)[a-z0-9_-]*)";
    let value = r#"(?<value>"[^"\n]{4,}"|'[^'\n]{4,}'|[^\s"'`\\,;&)}]{4,})"#;
    pattern(&[&format!(r#"(?i){name}(?<sign>\\?["']?[ \t]*[:=][ \t]*(?:\\["']|`)?){value}"#)])
});

static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"[A-Za-z0-9+_-]{32,}"]));

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[r"[\p{L}0-9._%+-]+@[\p{L}0-9-]+(?:\.[\p{L}0-9-]+)*\.\p{L}{2,}"]));

/// Anyone's home. What comes before it is kept, and rules out a path such as `src/home/page`.
static HOME: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[\p{L}0-9_-]+(?:\.[\p{L}0-9_-]+)*";
    let homes = format!(r"(?:/mnt/[a-z])?/(?:Users|home)/{name}|/root(?-u:\b)|[A-Za-z]:[\\/]+Users[\\/]+{name}");
    pattern(&[&format!(r"(^|\\[nt]|[^\p{{L}}0-9_.~-])(?:{homes})")])
});

/// A home in the name that Claude Code gives to a project's folder.
static HOME_IN_SLUG: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"/-(?:Users|home)-[A-Za-z0-9]+"]));

#[derive(Clone, Debug, Default)]
pub struct Scrubber {
    secrets: Secrets,
    /// The user's own home, which may lie anywhere.
    home: Option<Regex>,
}

impl Scrubber {
    pub fn of_this_user() -> Self {
        Self::new(Secrets::of_this_process(), &dirs::home().unwrap_or_default().to_string_lossy())
    }

    pub fn new(secrets: Secrets, home: &str) -> Self {
        let home = home.trim_end_matches('/');
        let home = if home.is_empty() { None } else { Regex::new(&format!(r"\B{}\b", regex::escape(home))).ok() };
        Self { secrets, home }
    }

    /// Keys, tokens and passwords become `[masked]`, email addresses `[email]`, and home folders `~`.
    pub fn text(&self, text: &str) -> String {
        let mut text = self.secrets.masked_text(text);
        text = KEY.replace_all(&text, MASK).into_owned();
        for form in AFTER_A_LEAD_IN.iter() {
            text = form.replace_all(&text, format!("${{1}}{MASK}")).into_owned();
        }
        text = URL_PASSWORD.replace_all(&text, format!("${{1}}{MASK}@")).into_owned();
        text = ASSIGNMENT.replace_all(&text, mask_assignment).into_owned();
        if let Some(home) = &self.home {
            text = home.replace_all(&text, "~").into_owned();
        }
        text = HOME.replace_all(&text, "${1}~").into_owned();
        text = HOME_IN_SLUG.replace_all(&text, "/-home").into_owned();
        text = LONG_WORD.replace_all(&text, mask_if_random).into_owned();
        EMAIL.replace_all(&text, mask_email).into_owned()
    }

    /// Scrubs each string, and masks the text under a secret's name.
    pub fn json(&self, value: &Value) -> Value {
        let field = |(name, value): (&String, &Value)| {
            let is_masked = value.as_str().is_some_and(|text| is_secret(name, text));
            (self.text(name), if is_masked { MASK.into() } else { self.json(value) })
        };
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => Value::Object(fields.iter().map(field).collect()),
            other => other.clone(),
        }
    }
}

fn mask_assignment(found: &Captures<'_>) -> String {
    let (name, sign, value) = (&found["name"], &found["sign"], &found["value"]);
    // As in "the key: water early".
    let is_prose = sign == ": " && name.eq_ignore_ascii_case("key") && value.chars().all(char::is_alphabetic);
    if is_prose || !is_secret(name, value) {
        return found[0].to_owned();
    }
    let quote = if value.starts_with(['"', '\'']) { &value[..1] } else { "" };
    format!("{name}{sign}{quote}{MASK}{quote}")
}

/// A random string changes between small letters, capitals and digits far more often than a name does. A commit's
/// hash has no capitals, and stays.
fn mask_if_random(found: &Captures<'_>) -> String {
    let word = found[0].as_bytes();
    let kind = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_digit());
    let changes = word.windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
    let is_mixed =
        [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit].iter().all(|is| word.iter().any(is));
    if is_mixed && changes * 5 > word.len() * 2 { MASK.to_owned() } else { found[0].to_owned() }
}

fn mask_email(found: &Captures<'_>) -> String {
    let address = &found[0];
    let is_remote_or_picture = address.starts_with("git@") || address.contains("@2x.") || address.contains("@3x.");
    if is_remote_or_picture { address.to_owned() } else { "[email]".to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scrubber() -> Scrubber {
        Scrubber::new(Secrets::default().and(["told-in-advance".to_owned()]), "/srv/people/ann")
    }

    #[test]
    fn keys_addresses_and_homes_go() {
        let random = "aB3dE9fG1hJ7kL5mN2pQ8rS4tU6vW0xYz";
        let private_key = ["-----BEGIN", "PRIVATE KEY-----\nAAAA\n-----END", "PRIVATE KEY----- ok"].join(" ");
        for (text, expected) in [
            ("use told-in-advance", "use [masked]"),
            (&format!("sk-ant-{}, ghp_{}", "a".repeat(20), "b".repeat(36)), "[masked], [masked]"),
            (&format!("it is {random}."), "it is [masked]."),
            (&private_key, "[masked] ok"),
            ("Authorization: Bearer abc.def-123", "Authorization: Bearer [masked]"),
            ("export DB_PASSWORD=swordfish; ls", "export DB_PASSWORD=[masked]; ls"),
            (r#"{"apiKey": "two words"}"#, r#"{"apiKey": "[masked]"}"#),
            ("https://a.example/?q=1&token=abc123&b", "https://a.example/?q=1&token=[masked]&b"),
            ("postgres://me:p@ss@db.example/x", "postgres://me:[masked]@db.example/x"),
            ("the key is 0123456789abcdef0123456789abcdef", "the key is [masked]"),
            ("curl -H 'Cookie: a=b; c=d' -u me:pw x", "curl -H 'Cookie: [masked]' -u me:[masked] x"),
            ("my password is hunter2", "my password is [masked]"),
            ("Write to zoë.b+x@mail.example.org.", "Write to [email]."),
            ("/Users/bo.b/a and file:///home/cy/b.", "~/a and file://~/b."),
            (r"C:\Users\Di\c, /srv/people/ann/d", r"~\c, ~/d"),
            ("projects/-Users-bob-code/x", "projects/-home-code/x"),
        ] {
            assert_eq!(scrubber().text(text), expected);
        }
    }

    #[test]
    fn ordinary_text_stays() {
        for text in [
            "The key: water early. The password is wrong.",
            "max_tokens: 4096, src/home/page.tsx, /srv/people/anna",
            "git@github.com:a/b.git, logo@2x.png, react@18.2.0",
            "3016e2a9c1d4b7f8e5a6c3d2b1a0f9e8d7c6b5a4, useAuthenticatedUserProfileSettings2",
        ] {
            assert_eq!(scrubber().text(text), text);
        }
    }

    #[test]
    fn json_keeps_its_shape() {
        let value = json!({"path": "/home/al/a", "env": [{"access_token": "x", "n": 1}]});
        assert_eq!(scrubber().json(&value), json!({"path": "~/a", "env": [{"access_token": "[masked]", "n": 1}]}));
    }
}
