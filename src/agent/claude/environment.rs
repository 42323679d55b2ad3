//! The variables and settings that a child gets: enough to reach the user's provider, and nothing personal.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::model::digest::Digest;
use crate::model::identity::{Login, SetupError};
use crate::model::js;
use crate::os::secrets::{Secrets, is_secret};
use crate::os::{dirs, files};
use crate::workspace::RunFolder;

/// How this machine works, rather than what a run is asked.
const SHELL: [&str; 5] = ["PATH", "SHELL", "USER", "LOGNAME", "TERM"];
const NETWORK: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "API_TIMEOUT_MS",
];
const SHAPING: [&str; 5] = ["TZ", "LANG", "LANGUAGE", "AWS_REGION", "MAX_THINKING_TOKENS"];
const SHAPING_PREFIXES: [&str; 5] = ["LC_", "EVAL_", "ANTHROPIC_", "CLAUDE_CODE_", "DISABLE_PROMPT_CACHING"];
const PROVIDER_PREFIXES: [&str; 7] = ["AWS_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_", "CLOUD_ML_", "VERTEX_", "AZURE_"];

/// Parts of the names with which an enclosing terminal or Claude Code session talks to its children, or that would
/// undo the isolation.
const OF_ANOTHER_SESSION: [&str; 13] = [
    "LC_TERMINAL",
    "_CODE_ENTRYPOINT",
    "_CODE_EXECPATH",
    "_CODE_SSE_PORT",
    "_CODE_SESSION",
    "_CODE_CHILD",
    "_CODE_MESSAGING",
    "_CODE_PLUGIN_",
    "_CODE_SIMPLE",
    "_CODE_SAFE_MODE",
    "_CODE_RESTRICTED",
    "_CODE_DISABLE_ATTACHMENTS",
    "_FILE_DESCRIPTOR",
];

/// The starts of the names in the `env` of the user's settings that choose a provider or suit requests to a gateway.
const CARRIED_FROM_SETTINGS: [&str; 11] = [
    "ANTHROPIC_",
    "CLAUDE_CODE_USE_",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_API_KEY_HELPER_",
    "CLAUDE_CODE_CERT_STORE",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_DISABLE_1M_CONTEXT",
    "DISABLE_PROMPT_CACHING",
];

const PROVIDERS: [(&str, &str); 5] = [
    ("CLAUDE_CODE_USE_MANTLE", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "Claude Platform on AWS"),
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
];

/// In the CLI's order of precedence.
const KEYS: [(&str, Login); 3] = [
    ("ANTHROPIC_AUTH_TOKEN", Login::Token),
    ("ANTHROPIC_API_KEY", Login::ApiKey),
    ("CLAUDE_CODE_OAUTH_TOKEN", Login::SubscriptionToken),
];

/// User settings that fetch or refresh a login.
const LOGIN_SETTINGS: [&str; 4] = ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"];

/// The user setting that maps models to a provider's own names for them.
const MODEL_OVERRIDES: &str = "modelOverrides";

const LOCAL_HOSTS: [&str; 3] = ["127.0.0.1:", "localhost:", "[::1]:"];
const DEFAULT_HOST: &str = "api.anthropic.com";

#[derive(Clone, Default, PartialEq)]
pub(super) struct Environment {
    forwarded: BTreeMap<String, String>,
    /// Those that the user named in `pass_env`, for the CLI's login and not for the agent.
    passed: BTreeMap<String, String>,
    /// The user's own folders, for a child that must find a stored login by itself.
    user_dirs: BTreeMap<String, String>,
    /// To be carried into the child's settings.
    pub settings: Map<String, Value>,
}

impl Environment {
    pub fn of_this_process(pass_env: &[String]) -> Result<Self, SetupError> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let folder = dirs::claude_config().map_err(|_| SetupError::new("no home folder is known", "set HOME"))?;
        let file = folder.join("settings.json");
        let settings = user_settings(&file).map_err(|error| {
            let problem = format!("cannot read {} ({error}), which may say where prompts go", file.display());
            SetupError::new(problem, "mend or remove it")
        })?;
        Ok(Self::new(variables.collect(), &settings, pass_env))
    }

    /// An isolated child reads no user settings, so the provider that they choose is carried over.
    fn new(mut variables: BTreeMap<String, String>, settings: &Value, pass_env: &[String]) -> Self {
        for (name, value) in settings["env"].as_object().into_iter().flatten() {
            let is_carried = NETWORK.contains(&name.to_uppercase().as_str())
                || starts_with_any(name, &CARRIED_FROM_SETTINGS)
                || starts_with_any(name, &PROVIDER_PREFIXES);
            if is_carried || pass_env.contains(name) {
                variables.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            }
        }
        let mut environment = Self { user_dirs: user_dirs(&variables), forwarded: variables, ..Self::default() };
        for key in LOGIN_SETTINGS.into_iter().chain([MODEL_OVERRIDES]) {
            if let Some(value) = settings.get(key) {
                environment.settings.insert(key.to_owned(), value.clone());
            }
        }
        let has_provider = environment.provider().is_some();
        for (name, value) in std::mem::take(&mut environment.forwarded) {
            let is_wanted = is_of_machine(&name)
                || SHAPING.contains(&name.as_str())
                || starts_with_any(&name, &SHAPING_PREFIXES)
                || (has_provider && starts_with_any(&name, &PROVIDER_PREFIXES));
            if OF_ANOTHER_SESSION.iter().any(|part| name.contains(part)) {
                continue;
            }
            if is_wanted {
                environment.forwarded.insert(name, value);
            } else if pass_env.contains(&name) {
                environment.passed.insert(name, value);
            }
        }
        environment
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.forwarded.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn provider(&self) -> Option<&'static str> {
        let is_on = |switch| self.get(switch).is_some_and(|value| !["0", "false"].contains(&value));
        PROVIDERS.iter().find(|(switch, _)| is_on(switch)).map(|(_, name)| *name)
    }

    /// Whether the CLI may start a program for its login, as a key helper or a cloud provider has it do.
    pub fn has_login_program(&self) -> bool {
        self.provider().is_some() || LOGIN_SETTINGS.iter().any(|key| self.settings.contains_key(*key))
    }

    /// The login, if the environment alone provides it. Then the child needs nothing of the user's home.
    pub fn key(&self) -> Option<Login> {
        if self.has_login_program() {
            return None;
        }
        KEYS.iter().find(|(name, _)| self.get(name).is_some()).map(|(_, login)| *login)
    }

    /// The login, unless it is one that the CLI stores.
    pub fn configured_login(&self) -> Option<Login> {
        if self.provider().is_some() {
            Some(Login::Cloud)
        } else if self.settings.contains_key("apiKeyHelper") {
            Some(Login::KeyHelper)
        } else {
            self.key()
        }
    }

    pub fn host(&self) -> String {
        self.provider().or(self.base_url().map(|(host, _)| host)).unwrap_or(DEFAULT_HOST).to_owned()
    }

    pub fn is_gateway(&self) -> bool {
        self.host() != DEFAULT_HOST
    }

    fn base_url(&self) -> Option<(&str, &str)> {
        self.get("ANTHROPIC_BASE_URL").map(host_and_path)
    }

    /// The `host:port` that the CLI connects to for the API: the proxy's, if one applies.
    pub fn first_hop(&self) -> String {
        let either_case = |name: &str| self.get(&name.to_lowercase()).or(self.get(name));
        let api = self.get("ANTHROPIC_BASE_URL").unwrap_or(DEFAULT_HOST);
        let address = with_port(api);
        let host = address.rsplit_once(':').map_or("", |(host, _)| host);
        let mut exempt = either_case("NO_PROXY").unwrap_or_default().split([',', ' ']).filter(|each| !each.is_empty());
        let is_exempt =
            exempt.any(|each| each == "*" || each == address || host.ends_with(each.trim_start_matches('.')));
        match either_case("HTTPS_PROXY").or(either_case("HTTP_PROXY")) {
            Some(proxy) if !is_exempt => with_port(proxy),
            _ => address,
        }
    }

    /// A key's value is left out, since rotating it changes no answer. So is the port of a gateway on this machine,
    /// which is often picked at random each time it starts.
    pub fn digest(&self) -> Digest {
        let overrides = self.settings.get(MODEL_OVERRIDES).map(Value::to_string);
        let mut shaping: Vec<(&str, &str)> = Vec::new();
        for (name, value) in self.forwarded.iter().filter(|(name, _)| !is_of_machine(name)) {
            let is_key = is_secret(name, value) && !name.starts_with("EVAL_") && !name.ends_with("_HEADERS");
            let value = match self.base_url() {
                Some((host, path)) if name == "ANTHROPIC_BASE_URL" && starts_with_any(host, &LOCAL_HOSTS) => path,
                _ if is_key => "",
                _ => value,
            };
            shaping.push((name, value));
        }
        if let Some(overrides) = &overrides {
            shaping.push((MODEL_OVERRIDES, overrides));
        }
        Digest::of(&shaping)
    }

    /// The absolute folders on `PATH`. A relative one would find programs in the plugin that is being looked at.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::in_variables(self.forwarded.clone().into_iter().chain(self.passed.clone()))
    }

    /// The variables that sandboxed commands must not see. `EVAL_*` ones are meant for them.
    pub fn credential_names(&self) -> impl Iterator<Item = &String> {
        let secret = self.forwarded.iter().filter(|(name, value)| is_secret(name, value));
        secret.map(|(name, _)| name).filter(|name| !name.starts_with("EVAL_")).chain(self.passed.keys())
    }

    pub fn for_child(&self, folder: &RunFolder) -> BTreeMap<String, PathBuf> {
        let RunFolder { root, home, tmp, .. } = folder;
        let throwaway = [
            ("HOME", home.clone()),
            ("CLAUDE_CONFIG_DIR", root.join("config")),
            ("TMPDIR", tmp.clone()),
            ("CLAUDE_CODE_TMPDIR", tmp.clone()),
            ("XDG_CONFIG_HOME", home.join(".config")),
            ("XDG_CACHE_HOME", home.join(".cache")),
            ("GIT_CONFIG_GLOBAL", home.join(".gitconfig")),
            ("CLAUDE_CODE_PLUGIN_CACHE_DIR", root.join("config/plugins")),
            ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("ENABLE_CLAUDEAI_MCP_SERVERS", "false".into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
            // A subscription would ask for the one-hour cache, whose writes cost 2 times the input instead of 1.25.
            ("FORCE_PROMPT_CACHING_5M", "1".into()),
        ];
        let owned = |(name, value): (&String, &String)| (name.clone(), PathBuf::from(value));
        let mut variables: BTreeMap<_, _> = self.forwarded.iter().chain(&self.passed).map(owned).collect();
        variables.extend(throwaway.map(|(name, value)| (name.to_owned(), value)));
        if self.key().is_none() {
            variables.remove("CLAUDE_CONFIG_DIR");
            variables.extend(self.user_dirs.iter().map(owned));
        }
        variables
    }
}

/// A URL's host with its port, and its path.
fn host_and_path(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    (authority.rsplit_once('@').map_or(authority, |(_, host)| host), path)
}

fn with_port(url: &str) -> String {
    let (host, _) = host_and_path(url);
    match host.rsplit_once(':') {
        Some((_, port)) if port.parse::<u16>().is_ok() => host.to_owned(),
        _ if url.starts_with("http://") => format!("{host}:80"),
        _ => format!("{host}:443"),
    }
}

fn is_of_machine(name: &str) -> bool {
    let name = name.to_uppercase();
    SHELL.contains(&name.as_str()) || NETWORK.contains(&name.as_str())
}

/// A Console login is a profile below `XDG_CONFIG_HOME`, which a child does not get, so its folder is named.
fn user_dirs(variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let get = |name: &str| variables.get(name).filter(|value| !value.is_empty()).cloned();
    let config = get("XDG_CONFIG_HOME").or_else(|| Some(get("HOME")? + "/.config"));
    let profiles = get("ANTHROPIC_CONFIG_DIR").or(config.map(|config| config + "/anthropic"));
    let dirs =
        [("HOME", get("HOME")), ("CLAUDE_CONFIG_DIR", get("CLAUDE_CONFIG_DIR")), ("ANTHROPIC_CONFIG_DIR", profiles)];
    dirs.into_iter().filter_map(|(name, dir)| Some((name.to_owned(), dir?))).collect()
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

fn user_settings(file: &Path) -> io::Result<Value> {
    match files::read(file, 16 << 20).map(|bytes| js::decode(&bytes)) {
        Ok(text) if !text.trim().is_empty() => Ok(serde_json::from_str(&text)?),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(Value::Null),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn environment(variables: &[(&str, &str)], settings: &Value) -> Environment {
        Environment::new(variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(), settings, &[])
    }

    #[test]
    fn only_listed_variables_are_forwarded() {
        let kept = ["ANTHROPIC_MODEL", "EVAL_WORD", "LC_ALL", "PATH", "https_proxy"];
        let dropped = [
            "AWS_SECRET_ACCESS_KEY",
            "CLAUDECODE",
            "CLAUDE_CODE_SAFE_MODE",
            "CLAUDE_CODE_SSE_PORT",
            "GITHUB_TOKEN",
            "NODE_OPTIONS",
        ];
        let all: Vec<_> = kept.iter().chain(&dropped).map(|name| (*name, "x")).collect();
        assert_eq!(environment(&all, &Value::Null).forwarded.keys().collect::<Vec<_>>(), kept);
    }

    #[test]
    fn the_provider_in_the_users_settings_is_carried_over() {
        let settings = json!({"apiKeyHelper": "key.sh", "env": {"ANTHROPIC_BASE_URL": "https://me:pw@gateway.invalid/v1", "EVAL_X": "1"}});
        let carried = environment(&[("ANTHROPIC_API_KEY", "k")], &settings);
        assert_eq!((carried.host().as_str(), carried.key(), carried.get("EVAL_X")), ("gateway.invalid", None, None));
        assert_eq!(carried.settings["apiKeyHelper"], "key.sh");

        let bedrock = environment(&[("AWS_PROFILE", "work")], &json!({"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}));
        assert_eq!((bedrock.host().as_str(), bedrock.get("AWS_PROFILE")), ("Amazon Bedrock", Some("work")));
    }

    #[test]
    fn each_cloud_provider_gets_its_credentials_and_model_names() {
        for (switch, host) in PROVIDERS {
            let settings = json!({"env": {switch: "1"}, "modelOverrides": {"claude-opus-5": "arn:profile"}});
            let cloud = environment(&[("AWS_PROFILE", "work")], &settings);
            assert_eq!((cloud.host().as_str(), cloud.get("AWS_PROFILE")), (host, Some("work")));
            assert_eq!(cloud.settings[MODEL_OVERRIDES], settings[MODEL_OVERRIDES]);
            assert_ne!(
                cloud.digest(),
                environment(&[("AWS_PROFILE", "work")], &json!({"env": {switch: "1"}})).digest()
            );
        }
    }

    #[test]
    fn the_first_hop_is_the_proxy_unless_the_host_is_exempt() {
        let (gateway, proxy) =
            (("ANTHROPIC_BASE_URL", "http://me:pw@a.invalid/v1"), ("https_proxy", "http://p.invalid:3128"));
        for (variables, expected) in [
            (&[][..], "api.anthropic.com:443"),
            (&[gateway], "a.invalid:80"),
            (&[gateway, proxy], "p.invalid:3128"),
            (&[gateway, proxy, ("NO_PROXY", "localhost, .invalid")], "a.invalid:80"),
        ] {
            assert_eq!(environment(variables, &Value::Null).first_hop(), expected);
        }
    }

    #[test]
    fn only_what_can_shape_a_run_changes_the_digest() {
        for (name, before, after, same) in [
            ("ANTHROPIC_API_KEY", "one", "two", true),
            ("TERM", "xterm", "tmux", true),
            ("ANTHROPIC_BASE_URL", "http://127.0.0.1:1", "http://127.0.0.1:2", true),
            ("ANTHROPIC_BASE_URL", "http://a.invalid:1", "http://a.invalid:2", false),
            ("ANTHROPIC_MODEL", "a", "b", false),
            ("EVAL_KEY", "a", "b", false),
        ] {
            let digest = |value| environment(&[(name, value)], &Value::Null).digest();
            assert_eq!(digest(before) == digest(after), same, "{name}");
        }
    }
}
