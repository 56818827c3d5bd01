//! Journeys through the real program, git, SQLite, sandbox and Codex. Only the model is scripted.
//! They are one test binary, since each link is slow.

#[cfg(target_os = "linux")]
mod agent_requests;
mod agent_trouble;
mod awkward;
mod bad_input;
mod boundaries;
mod commits;
mod concerns;
mod confinement;
mod control;
mod evidence;
mod github;
mod hands;
mod init;
mod landing;
mod large_files;
mod main_job;
mod misbehaving_agents;
mod monorepos;
mod network;
mod practice_github;
mod recovery;
mod relay;
mod services;
mod starting_points;
mod steering;
mod submodules;
mod terminal;
mod toolchains;
mod warmth;
mod world;
