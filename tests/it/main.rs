//! The integration tests, in one binary so that they link once. `docs/testing.md` explains the harness.

pub mod support;

mod authoring;
mod cache;
mod causes;
mod check;
mod ci;
mod commands;
mod conformance;
mod containment;
mod conversations;
mod doctor;
mod engine;
mod examples;
mod explain;
mod explorer;
mod faults;
mod figures;
mod harness;
mod judges;
mod layers;
mod limits;
mod loading;
mod machines;
mod metering;
mod outages;
mod pack;
mod pull_request;
mod recordings;
mod reports;
mod secrets;
mod sets;
mod shards;
mod targets;
mod triggers;
mod tune;
