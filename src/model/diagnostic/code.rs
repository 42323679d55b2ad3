//! The kinds of finding, in the order of `docs/check.md`, which explains each.

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

/// Users' scripts match on the kebab-case names, so a variant is never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr, Serialize, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    // Any file.
    Unreadable,
    NotUtf8,
    InvalidYaml,
    InvalidJson,
    IgnoredFrontmatter,
    NothingFound,

    // Skills, commands and agents.
    FrontmatterDropped,
    FrontmatterCut,
    MissingDescription,
    DescriptionCut,
    IgnoredTriggers,
    DescriptionTooLong,
    DescriptionNotPortable,
    CrowdedOut,
    MisplacedSkill,
    DuplicateName,
    MissingArgumentHint,
    ArgumentExpanded,
    ShellExpanded,
    UncallableSkill,

    // The manifest, hooks and servers.
    InvalidManifest,
    InvalidMarketplace,
    MissingPath,
    RootManifest,
    IgnoredField,
    InvalidEvalDir,
    InvalidHook,
    InvalidServer,
    UnknownHookEvent,
    MisplacedHooks,
    HookNeverFires,
    DuplicateHook,
    DuplicateServer,
    MissingScript,
    ScriptLetterCase,
    ScriptNotExecutable,
    ScriptCannotStart,
    ScriptRelative,
    ScriptAbsolute,

    // Cases that do not load.
    UnknownKey,
    MissingKey,
    InvalidValue,
    MissingPrompt,
    MissingGrader,
    DuplicateGrader,
    UnclosedFrontmatter,
    UneditedTemplate,
    UnsafeLink,
    CaseInMocks,
    NoPlugin,
    TooDeep,
    TooLarge,

    // Cases that load and cannot start.
    InvalidPath,
    InvalidEnv,
    InvalidMock,
    CaseIsPlugin,

    // Graders and coverage.
    InvalidRegex,
    NeverPasses,
    NeverFails,
    PassesDoingNothing,
    RunawayRegex,
    MatchesInitEvent,
    UnscoredNearMiss,
    UnknownSkill,
    UnknownTool,
    UnlistedSkill,
    NeedsGrant,
    SlashPrompt,
    OldListing,
    PromptNamesSkill,
    NoNearMiss,

    // Files that are passed over.
    StaleRecording,
    InvalidLabel,
    IgnoredFile,
    IgnoredKey,
    OtherHarness,
    DuplicateCaseName,
    ReferenceDiffers,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
