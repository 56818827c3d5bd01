//! Many believable pull requests at once, for the demo and for measurements.

use super::git::import_commit;
use super::http::Response;
use super::state::{CheckRun, Pull, Run, now};
use super::{Github, Review};

const PEOPLE: [&str; 7] = ["ada", "grace", "linus", "margaret", "ken", "barbara", "dependabot[bot]"];
const VERBS: [&str; 6] = ["Speed up", "Document", "Fix a crash in", "Simplify", "Add tests for", "Log errors in"];
const PARTS: [&str; 11] = [
    "parser",
    "cache",
    "scheduler",
    "importer",
    "login",
    "search",
    "exporter",
    "installer",
    "settings",
    "uploader",
    "router",
];

/// Adds open pull requests to the default branch, with a mix of authors, ages, drafts, labels, shared files,
/// dependencies, CI results and reviews.
/// The mix is the same each time. They cause no webhook and no call of a push listener.
#[track_caller]
pub fn fill(github: &Github, repository: &str, count: usize) {
    github.tell(repository, |state, repo| {
        let base = state.repos[repo].default_branch.clone();
        let base_sha = state.repos[repo].branches.get(&base).ok_or_else(Response::not_found)?.clone();
        let (mut stream, mut numbers) = (String::new(), vec![]);
        for place in 0..count {
            let (author, part) = (PEOPLE[place % PEOPLE.len()], PARTS[place % PARTS.len()]);
            let title = format!("{} the {part}", VERBS[place % VERBS.len()]);
            let mut issue = state.new_issue(repo, author, &title, &format!("A small change to the {part}."));
            if place % 17 == 16 {
                issue.body += &format!("\n\nDepends on #{}.", issue.number - 3);
            }
            issue.labels.extend((place % 47 == 12).then(|| "security".into()));
            issue.labels.extend((author == "dependabot[bot]").then(|| "dependencies".into()));
            // One in thirteen has been lying for weeks.
            issue.created =
                now() - 86_400 * (20 * (count - place) / count + if place % 13 == 10 { 45 } else { 0 }) as i64 - 600;
            issue.updated = issue.created;
            let (number, branch) =
                (issue.number, format!("{}/{part}-{}", author.trim_end_matches("[bot]"), issue.number));
            let (lines, shared) = (1 + place * 7 % 90, (place % 5 == 1).then(|| format!("docs/{part}.md")));
            let own = (0..=place % 4).map(|file| format!("notes/{}/{part}-{number}-{file}.md", number % 64));
            let files: Vec<_> = shared.into_iter().chain(own).map(|path| (path, lines)).collect();
            let content = format!("{title}\n").repeat(lines);
            let written: Vec<_> = files.iter().map(|(path, _)| (path.as_str(), content.as_str())).collect();
            stream += &import_commit(&branch, &base_sha, author, &title, &written);
            stream += &format!("reset refs/pull/{number}/head\nfrom refs/heads/{branch}\n\n");
            let (base, base_sha, draft) = (base.clone(), base_sha.clone(), place % 9 == 8);
            state.repos[repo]
                .pulls
                .insert(number, Pull { issue, source: repo, branch, base, base_sha, draft, ..Pull::default() });
            numbers.push((number, files));
        }
        state.repos[repo].git.import(&stream)?;
        state.repos[repo].branches = state.repos[repo].git.branches()?;
        for (place, (number, files)) in numbers.into_iter().enumerate() {
            let ([run, job, review], repo) = ([(); 3].map(|()| state.next_id()), &mut state.repos[repo]);
            let (sha, reviewer) = (repo.branches[&repo.pull(number)?.branch].clone(), repo.owner().to_owned());
            repo.git.foresee(&base_sha, &sha, &files);
            let pull = repo.pull_mut(number)?;
            let (created, triggered_by) = (pull.created, pull.author.clone());
            pull.head = sha.clone();
            let verdict = |state, body: &str| Review {
                id: review,
                author: reviewer.clone(),
                state,
                body: body.into(),
                commit: sha.clone(),
                created,
            };
            match place % 8 {
                0 | 3 => pull.reviews.push(verdict("APPROVED", "Looks good.")),
                5 => pull.reviews.push(verdict("CHANGES_REQUESTED", "This needs a test.")),
                6 => drop(pull.requested_users.insert(reviewer)),
                _ => {}
            }
            let (outcome, log) = match place % 10 {
                2 | 7 => ("failure", "FAIL: 1 of 42 tests\n##[error]Process completed with exit code 1.\n"),
                4 => ("in_progress", ""),
                _ => ("success", "ok: 42 tests\n"),
            };
            repo.runs.push(Run {
                id: run,
                sha: sha.clone(),
                branch: Some(repo.pull(number)?.branch.clone()),
                attempt: 1,
                triggered_by,
                created,
                ..Run::default()
            });
            let (name, app, outcome, log) =
                ("build".into(), ("github-actions".into(), 15_368), outcome.into(), log.into());
            repo.put_check(CheckRun {
                id: job,
                sha,
                name,
                app,
                outcome,
                log,
                run: Some(run),
                attempt: 1,
                created,
                ..CheckRun::default()
            });
        }
        Ok(())
    });
}
