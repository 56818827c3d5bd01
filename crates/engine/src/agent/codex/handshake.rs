//! From a new process to an open thread, checking version, sign-in and confinement on the way.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::launch::{PROFILE, thread_config};
use super::rpc::{Rpc, misbehaved};
use super::trouble;
use super::wire::{Account, ConfigRead, Initialized, ThreadOpened};
use crate::agent::{Fault, ThreadInfo, Workspace};

pub async fn ask<T: DeserializeOwned>(rpc: &mut Rpc, method: &str, params: Value) -> Result<T, Fault> {
    rpc.request(method, params).await?.map_err(|refusal| trouble::refused(method, &refusal).into())
}

pub async fn open_thread(rpc: &mut Rpc, workspace: &Workspace, recorded: Option<&str>) -> Result<ThreadInfo, Fault> {
    let client = json!({ "clientInfo": { "name": "patchwright", "version": env!("CARGO_PKG_VERSION") } });
    let Initialized { user_agent } = ask(rpc, "initialize", client).await?;
    let version = trouble::check_version(&user_agent)?;
    rpc.send(&json!({ "method": "initialized" }));

    // Signed out, a turn would still start, and fail slowly.
    let account: Account = ask(rpc, "account/read", json!({})).await?;
    if account.requires_openai_auth && account.account.is_none() {
        return Err(trouble::signed_out().into());
    }
    let ConfigRead { config } = ask(rpc, "config/read", json!({})).await?;

    // Never `sandbox`: sending it silently drops the profile.
    let params = json!({
        "cwd": workspace.directory,
        "approvalPolicy": if workspace.takes_requests() { "on-request" } else { "never" },
        "approvalsReviewer": "user",
        "config": thread_config(workspace, config.mcp_servers.unwrap_or_default().into_keys()),
    });
    let opened = match resume(rpc, recorded, params.clone()).await? {
        Some(opened) => opened,
        None => start(rpc, params, !workspace.is_writable()).await?,
    };
    if opened.active_permission_profile.is_none_or(|profile| profile.id != PROFILE) {
        return Err(misbehaved(
            "did not take on the permission profile that confines its commands, so it was given no work".into(),
        ));
    }
    Ok(ThreadInfo { id: opened.thread.id, provider: opened.model_provider, version })
}

/// Nobody resumes a plan or a review, so those stay out of the operator's Codex history.
async fn start(rpc: &mut Rpc, mut params: Value, ephemeral: bool) -> Result<ThreadOpened, Fault> {
    params["ephemeral"] = ephemeral.into();
    ask(rpc, "thread/start", params).await
}

async fn resume(rpc: &mut Rpc, recorded: Option<&str>, mut params: Value) -> Result<Option<ThreadOpened>, Fault> {
    let Some(id) = recorded else { return Ok(None) };
    params["threadId"] = id.into();
    params["excludeTurns"] = true.into();
    match rpc.request::<ThreadOpened>("thread/resume", params).await? {
        Ok(opened) if opened.thread.id == id => Ok(Some(opened)),
        Ok(_) => Err(misbehaved("resumed another thread than the one it was asked to".into())),
        // The thread never had a turn, or the operator has deleted it.
        Err(refusal) if refusal.contains("no rollout found") => Ok(None),
        Err(refusal) => Err(trouble::refused("thread/resume", &refusal).into()),
    }
}
