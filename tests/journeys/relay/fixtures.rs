//! One example of every mutation: how to set it up, the call that makes it, and what it leaves on GitHub.

use patchwright_core::remote::{
    CloseReason, Conclusion, InlineComment, MergeMethod, Mutation, Receipt, ReviewVerdict, wording,
};
use patchwright_practice::github::{Github, Pull, Rules};

use super::driver::Pen;
use super::scene::{REPO, Scene, Topic};

/// What comes of a head that moves.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    /// GitHub refuses the write.
    Swap,
    /// The read before stops it, or the read after reports a race.
    Reads,
    /// It names its commit, and is right for that whatever the branch does.
    Commit,
    /// An issue has no head. The read before sees that somebody else closed it.
    Issue,
}

pub struct Fixture {
    pub name: &'static str,
    /// The method and the pattern of a fault that meets the write.
    pub call: (&'static str, &'static str),
    pub guard: Guard,
    /// It may make the topic another one, to be what the mutation is about.
    pub arrange: fn(&Scene, &mut Topic, &mut Pen) -> Mutation,
    pub shows: fn(&Scene, &Topic, &Receipt) -> bool,
}

impl Fixture {
    pub fn disturb(&self, github: &Github, topic: &Topic) {
        match self.guard {
            Guard::Issue => github.close_as("grace", REPO, topic.number),
            _ => drop(topic.move_head(github)),
        }
    }
}

fn pull(scene: &Scene, topic: &Topic) -> Pull {
    scene.github.pull(REPO, topic.number)
}

fn file(topic: &Topic) -> String {
    format!("{}.txt", &topic.branch.as_str()[3..])
}

pub fn merge(scene: &Scene, topic: &Topic, method: MergeMethod) -> Mutation {
    Mutation::Merge {
        pull: topic.at(),
        base: topic.base.clone(),
        base_commit: scene.tip(&topic.base),
        method,
        wording: scene.wording(topic),
        workflows: false,
    }
}

pub fn enqueue(scene: &Scene, topic: &Topic) -> Mutation {
    Mutation::Enqueue { pull: topic.at(), base: topic.base.clone(), wording: scene.wording(topic), workflows: false }
}

pub fn create_pull(scene: &Scene, topic: &Topic, pen: &mut Pen) -> Mutation {
    let (source, Topic { branch, base, head, .. }) = (scene.remote.clone(), topic.clone());
    Mutation::CreatePull { source, branch, head, base, title: pen.text("Ours"), body: pen.body("Why"), draft: true }
}

pub fn push(scene: &Scene, topic: &Topic, file: &str) -> Mutation {
    let (from, to) = (Some(topic.head.clone()), scene.commit(&topic.branch, file));
    Mutation::Push { branch: topic.branch.clone(), from, to, rewinds: false, workflows: false, uploads: vec![] }
}

pub fn named(name: &str) -> &'static Fixture {
    FIXTURES.iter().find(|fixture| fixture.name == name).unwrap()
}

pub static FIXTURES: [Fixture; 20] = [
    Fixture {
        name: "create-branch",
        call: ("POST", "git/refs$"),
        guard: Guard::Swap,
        arrange: |_, topic, _| {
            topic.branch = format!("{}-copy", topic.branch).parse().unwrap();
            Mutation::CreateBranch { branch: topic.branch.clone(), at: topic.head.clone() }
        },
        shows: |scene, topic, receipt| {
            receipt.commit == Some(topic.head.clone()) && scene.tip(&topic.branch) == receipt.commit
        },
    },
    Fixture {
        name: "push",
        call: ("POST", "git-receive-pack$"),
        guard: Guard::Swap,
        arrange: |scene, topic, _| push(scene, topic, "ours.txt"),
        shows: |scene, topic, receipt| {
            receipt.commit != Some(topic.head.clone()) && scene.tip(&topic.branch) == receipt.commit
        },
    },
    Fixture {
        name: "delete-branch",
        call: ("POST", "git-receive-pack$"),
        guard: Guard::Swap,
        arrange: |_, topic, _| Mutation::DeleteBranch { branch: topic.branch.clone(), at: topic.head.clone() },
        shows: |scene, topic, _| scene.tip(&topic.branch).is_none(),
    },
    Fixture {
        name: "create-pr",
        call: ("POST", "pulls$"),
        guard: Guard::Reads,
        arrange: |scene, topic, pen| {
            scene.github.close_as("grace", REPO, topic.number);
            create_pull(scene, topic, pen)
        },
        shows: |scene, topic, receipt| {
            let pull = scene.github.pull(REPO, receipt.id.unwrap());
            pull.draft && pull.title == "Ours" && pull.branch == topic.branch.as_str()
        },
    },
    Fixture {
        name: "edit-pr",
        call: ("PATCH", "pulls/"),
        guard: Guard::Reads,
        arrange: |_, topic, pen| Mutation::EditPull {
            pull: topic.at(),
            was: wording("Title", "Body"),
            title: pen.text("New"),
            body: pen.text("Text"),
        },
        shows: |scene, topic, _| pull(scene, topic).title == "New" && pull(scene, topic).body == "Text",
    },
    Fixture {
        name: "ready",
        call: ("POST", "markPullRequestReadyForReview"),
        guard: Guard::Reads,
        arrange: |scene, topic, _| {
            scene.github.set_draft_as("grace", REPO, topic.number, true);
            Mutation::MarkReady { pull: topic.at() }
        },
        shows: |scene, topic, _| !pull(scene, topic).draft,
    },
    Fixture {
        name: "draft",
        call: ("POST", "convertPullRequestToDraft"),
        guard: Guard::Reads,
        arrange: |_, topic, _| Mutation::ConvertToDraft { pull: topic.at() },
        shows: |scene, topic, _| pull(scene, topic).draft,
    },
    Fixture {
        name: "close-pr",
        call: ("PATCH", "pulls/"),
        guard: Guard::Reads,
        arrange: |_, topic, _| Mutation::ClosePull { pull: topic.at() },
        shows: |scene, topic, _| !pull(scene, topic).open,
    },
    Fixture {
        name: "close-issue",
        call: ("PATCH", "issues/"),
        guard: Guard::Issue,
        arrange: |scene, topic, _| {
            topic.number = scene.github.open_issue("grace", REPO, "Broken", "It is");
            Mutation::CloseIssue { number: topic.number, reason: CloseReason::NotPlanned }
        },
        shows: |scene, topic, _| scene.github.issue(REPO, topic.number).state_reason.as_deref() == Some("not_planned"),
    },
    Fixture {
        name: "comment",
        call: ("POST", "comments$"),
        guard: Guard::Reads,
        arrange: |_, topic, pen| topic.comment(pen),
        shows: |scene, topic, receipt| matches!(&pull(scene, topic).comments[..], [it] if Some(it.id) == receipt.id && it.body.starts_with("Größe <b>&</b>\r\n")),
    },
    Fixture {
        name: "reply",
        call: ("POST", "replies$"),
        guard: Guard::Reads,
        arrange: |scene, topic, pen| {
            let thread = scene.github.start_thread_as("ada", REPO, topic.number, &file(topic), 1, "Why?");
            Mutation::Reply { pull: topic.at(), comment: thread.comments[0].id, body: pen.body("Because") }
        },
        shows: |scene, topic, receipt| matches!(&pull(scene, topic).threads[0].comments[..], [_, it] if Some(it.id) == receipt.id),
    },
    Fixture {
        name: "review",
        call: ("POST", "reviews$"),
        guard: Guard::Reads,
        arrange: |_, topic, pen| {
            let comments = vec![InlineComment { path: file(topic), line: 1, body: pen.text("Here") }];
            Mutation::Review {
                pull: topic.at(),
                verdict: ReviewVerdict::RequestChanges,
                body: pen.body("Nearly"),
                comments,
            }
        },
        shows: |scene, topic, receipt| {
            let Pull { reviews, threads, .. } = pull(scene, topic);
            let is_ours = matches!(&reviews[..], [it] if Some(it.id) == receipt.id && it.commit == topic.head.as_str());
            is_ours && reviews[0].state == "CHANGES_REQUESTED" && threads[0].comments[0].body == "Here"
        },
    },
    Fixture {
        name: "resolve",
        call: ("POST", "resolveReviewThread"),
        guard: Guard::Reads,
        arrange: |scene, topic, _| {
            let thread = scene.github.start_thread_as("ada", REPO, topic.number, &file(topic), 1, "Why?").id;
            Mutation::ResolveThread { pull: topic.at(), thread }
        },
        shows: |scene, topic, _| pull(scene, topic).threads[0].resolved,
    },
    Fixture {
        name: "request-review",
        call: ("POST", "requested_reviewers$"),
        guard: Guard::Reads,
        arrange: |_, topic, _| Mutation::RequestReviewers {
            pull: topic.at(),
            users: vec!["ada".into()],
            teams: vec!["core".into()],
        },
        shows: |scene, topic, _| {
            pull(scene, topic).requested_users.contains("ada") && pull(scene, topic).requested_teams.contains("core")
        },
    },
    Fixture {
        name: "label",
        call: ("POST", "labels$"),
        guard: Guard::Reads,
        arrange: |_, topic, _| Mutation::Label {
            number: topic.number,
            head: Some(topic.head.clone()),
            label: "bug".into(),
            remove: false,
        },
        shows: |scene, topic, _| pull(scene, topic).labels.contains("bug"),
    },
    Fixture {
        name: "check-run",
        call: ("POST", "check-runs$"),
        guard: Guard::Commit,
        arrange: |_, topic, pen| Mutation::CheckRun {
            head: topic.head.clone(),
            name: "patchwright / tests".into(),
            conclusion: Conclusion::Success,
            title: pen.text("Passed"),
            summary: pen.text("All of them"),
        },
        shows: |scene, topic, receipt| {
            scene
                .github
                .check_runs(REPO)
                .iter()
                .any(|run| Some(run.id) == receipt.id && run.sha == topic.head.as_str() && run.has_passed())
        },
    },
    Fixture {
        name: "rerun",
        call: ("POST", "rerun-failed-jobs$"),
        guard: Guard::Reads,
        arrange: |scene, topic, _| {
            let run = scene.github.run_ci(REPO, topic.head.as_str(), "tests", "failure", "flaky");
            Mutation::RerunFailed { run, attempt: 1, head: topic.head.clone() }
        },
        shows: |scene, topic, _| {
            scene.github.runs(REPO).iter().any(|run| run.sha == topic.head.as_str() && run.attempt == 2)
        },
    },
    Fixture {
        name: "update-branch",
        call: ("PUT", "update-branch$"),
        guard: Guard::Swap,
        arrange: |scene, topic, _| {
            scene.github.push_as("ada", REPO, "main", &[("news.txt", topic.head.as_str())]);
            Mutation::UpdateBranch { pull: topic.at(), workflows: false }
        },
        shows: |scene, topic, receipt| {
            receipt.commit != Some(topic.head.clone()) && scene.tip(&topic.branch) == receipt.commit
        },
    },
    Fixture {
        name: "merge",
        call: ("PUT", "merge-async$"),
        guard: Guard::Swap,
        arrange: |scene, topic, _| merge(scene, topic, MergeMethod::Squash),
        shows: |scene, topic, receipt| {
            pull(scene, topic)
                .merged
                .is_some_and(|merged| merged.method == "squash" && merged.commit.parse().ok() == receipt.commit)
        },
    },
    Fixture {
        name: "enqueue",
        call: ("POST", "enqueuePullRequest"),
        guard: Guard::Swap,
        arrange: |scene, topic, _| {
            scene.github.set_rules(REPO, "main", Rules { merge_queue: true, ..Rules::default() });
            enqueue(scene, topic)
        },
        shows: |scene, topic, _| pull(scene, topic).queued_by == Some(scene.app.login()),
    },
];
