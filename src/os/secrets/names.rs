//! Which variables and HTTP headers hold secrets.

const SECRET_PARTS: [&str; 8] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "HEADERS"];

/// Too short to be looked for inside other words.
const SECRET_ENDINGS: [&str; 3] = ["_PASS", "_PWD", "_PAT"];

/// Words that hold one of [`SECRET_PARTS`] by chance.
const INNOCENT_WORDS: [&str; 5] = ["KEYWORD", "KEYBOARD", "KEYMAP", "MONKEY", "TOKENIZER"];

/// Such a variable says where a secret is kept.
const PLACE_ENDINGS: [&str; 4] = ["_FILE", "_PATH", "_DIR", "_APPLICATION_CREDENTIALS"];

const SECRET_HEADER_PARTS: [&str; 3] = ["AUTH", "COOKIE", "SIGNATURE"];

/// Whether a variable is, or may contain, a secret. The name decides, in any letter case and with any separators.
pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase().replace('-', "_");
    let is_quantity = (name.ends_with("TOKENS") || name.ends_with("_MS")) && value.parse::<u64>().is_ok();
    if is_quantity || PLACE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    let name = INNOCENT_WORDS.iter().fold(name, |name, word| name.replace(word, "_"));
    SECRET_PARTS.iter().any(|part| name.contains(part)) || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The secrets in one variable's value.
pub(super) fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let mut secrets = Vec::from_iter(url_password(value));
    if name.to_uppercase().ends_with("HEADERS") {
        secrets.extend(value.split(['\n', ',']).flat_map(header_secrets));
    } else if is_secret(name, value) {
        secrets.push(value.trim());
        // A tool may show a key of several lines with each line numbered or indented.
        secrets.extend(value.lines().map(str::trim).filter(|line| looks_random(line)));
    }
    secrets
}

fn url_password(value: &str) -> Option<&str> {
    let (_, rest) = value.split_once("://")?;
    let (login, _) = rest.rsplit_once('@')?;
    match login.split_once(':') {
        Some((_, password)) => Some(password),
        // A token in the user's place. With a slash, the `@` was part of the path.
        None if !login.contains('/') => Some(login),
        None => None,
    }
}

/// For `Name: value` or `name=value`. A value's last word counts by itself, for `Bearer TOKEN`.
fn header_secrets(header: &str) -> Vec<&str> {
    let (name, value) = header.split_once([':', '=']).unwrap_or(("", header));
    let value = value.trim();
    let last_word = value.rsplit(' ').next().unwrap_or_default();
    let name = name.trim().to_uppercase();
    if is_secret(&name, value) || SECRET_HEADER_PARTS.iter().any(|part| name.contains(part)) || looks_random(last_word)
    {
        vec![last_word, value]
    } else {
        Vec::new()
    }
}

/// One long word of letters and digits.
fn looks_random(text: &str) -> bool {
    text.len() >= 20
        && !text.contains(char::is_whitespace)
        && text.contains(|c: char| c.is_ascii_digit())
        && text.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_secret_in_any_spelling() {
        let secret = "EVAL_API_KEY EVAL_APIKEY eval_api_key KEY2 EVAL_API_KEYS AUTHTOKEN API_TOKENS PGPASSWORD \
            clientSecret DB_PASS MYSQL_PWD GITHUB_PAT x-api-key KEYWORD_API_KEY";
        let innocent = "PATH PWD EVAL_KEYWORD EVAL_BYPASS TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS ANTHROPIC_MODEL";
        for name in secret.split(' ') {
            assert!(is_secret(name, "some-value"), "{name}");
        }
        for name in innocent.split(' ') {
            assert!(!is_secret(name, "some-value"), "{name}");
        }
        assert!(!is_secret("MAX_THINKING_TOKENS", "10000000") && is_secret("PGPASSWORD", "10000000"));
    }

    #[test]
    fn only_the_secret_parts_of_a_value_count() {
        let random = "a1b2c3d4e5f6g7h8i9j0k";
        for (name, value, expected) in [
            ("ANTHROPIC_CUSTOM_HEADERS", "X-Environment: production", vec![]),
            ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: growth\r\nauthorization: Bearer abc\r\n", vec!["abc", "Bearer abc"]),
            ("OTLP_HEADERS", "team=growth,api-key=abc", vec!["abc", "abc"]),
            ("ANTHROPIC_CUSTOM_HEADERS", &format!("X-Gateway: {random}"), vec![random, random]),
            ("HTTPS_PROXY", "http://me:p@ss@proxy.invalid", vec!["p@ss"]),
            ("REGISTRY", "https://registry.invalid/@scope/name", vec![]),
            ("SIGNING_KEY", &format!("BEGIN\n{random}"), vec![&format!("BEGIN\n{random}"), random]),
        ] {
            assert_eq!(secrets_in(name, value), expected, "{name}={value}");
        }
    }
}
