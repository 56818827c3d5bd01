//! Git LFS: the batch API, and the basic transfer.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::auth::Need;
use super::http::{Outcome, Request, Response};
use super::state::State;

/// The repository's name, and what is asked of its Git LFS.
pub fn split(request: &Request) -> Option<(&str, &str)> {
    request.path.strip_prefix('/')?.split_once(".git/info/lfs/")
}

pub fn serve(state: &mut State, request: &Request, name: &str, rest: &str) -> Outcome {
    let (repo, reads) = (state.named(name)?, request.method == "GET" || request.json["operation"] == "download");
    // As on GitHub, content lies at another origin, which takes the headers that the batch gave and no token.
    let (ticket, header) = (hex::encode(Sha256::digest(state.directory.as_os_str().as_encoded_bytes())), |name| {
        request.headers.get_all(name).iter().count()
    });
    if rest == "objects/batch" {
        state.permit(
            &state.identify(request)?,
            repo,
            if reads { Need::Read(&["contents"]) } else { Need::Write(&["contents"]) },
        )?;
    } else if request.header("x-ticket") != Some(&ticket) || header("authorization") > 0 || header("accept") > 1 {
        return Err(Response::error(403, "The headers are not those of the action."));
    }
    // Forks share their parent's store.
    let (place, store) = (
        format!("{}/{name}.git/info/lfs", state.web.replace("127.0.0.1", "localhost")),
        state.repos[repo].parent.unwrap_or(repo),
    );
    let action = |path: &str| json!({ "href": format!("{place}/{path}"), "header": { "X-Ticket": ticket, "Accept": "application/vnd.git-lfs+json" } });
    let store = &mut state.repos[store].lfs;
    let oid = |object: &Value| object["oid"].as_str().unwrap_or_default().to_owned();
    match (request.method.as_str(), rest) {
        ("POST", "objects/batch") => {
            let answer = |object: &Value| {
                let (mut object, at) = (object.clone(), action(&format!("content/{}", oid(object))));
                object["authenticated"] = true.into();
                match (reads, store.contains_key(&oid(&object))) {
                    (true, true) => object["actions"] = json!({ "download": at }),
                    (true, false) => object["error"] = json!({ "code": 404, "message": "Object does not exist" }),
                    (false, false) => object["actions"] = json!({ "upload": at, "verify": action("verify") }),
                    (false, true) => {}
                }
                object
            };
            let objects = request.json["objects"].as_array().into_iter().flatten();
            Ok(Response::ok(json!({ "transfer": "basic", "objects": objects.map(answer).collect::<Value>() })))
        }
        ("POST", "verify") if store.contains_key(&oid(&request.json)) => Ok(Response::ok(json!({}))),
        ("PUT", _) if rest == format!("content/{}", hex::encode(Sha256::digest(&request.body))) => {
            store.insert(rest["content/".len()..].into(), request.body.to_vec());
            Ok(Response::ok(Value::Null))
        }
        ("GET", _) => {
            let content = store.get(rest.trim_start_matches("content/")).ok_or_else(Response::not_found)?;
            Ok(Response { raw: content.clone(), ..Response::ok(Value::Null) })
        }
        _ => Err(Response::not_found()),
    }
}
