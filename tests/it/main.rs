//! The integration tests, in one binary so that they link once. `docs/testing.md` explains the harness.

pub mod support;

mod authoring;
mod check;
mod conformance;
mod examples;
mod harness;
mod loading;
