//! Drafts the contract: fetch, read the base, and have the agent plan.

use patchwright_core::contract::{Capabilities, Contract, Gate, Origin, Plan, Risk, RiskLevel, SourceKind, Step};
use patchwright_core::link::{PullMode, Source};
use patchwright_core::policy::{Capability, Policy};
use patchwright_core::preview::Change;
use patchwright_core::problem::some_of;
use patchwright_core::recipe::Proposed;
use patchwright_core::task::Report;
use patchwright_core::transcript::Role;
use patchwright_core::{CommitId, Digest, Problem};

use super::conversation::Conversation;
use crate::agent::prompt;
use crate::failure::{Context, Result};
use crate::job::Job;
use crate::machine::read_optional;
use crate::repo::lfs;
use crate::store::Text;
use crate::survey::instructions::Sources;
use crate::survey::{naming, project, risk};

pub async fn assess(job: &Job) -> Result<()> {
    let (repository, request) = (job.repository(), &job.task.request);
    job.activity(&format!("Fetching {}", request.base_branch));
    // A missing identity is better found before the agent has worked.
    let ((base, start), _) = tokio::try_join!(starting_point(job), repository.identity())?;
    super::contents::fetch_submodules(job, &base).await?;
    let mut contract = draft(job, base, start, None).await?;

    // In a large checkout, looking takes longer than all the rest, unless there is a plan to wait for anyway.
    let looks = request.plan || !repository.is_large();
    let has_uncommitted = async { if looks { Some(repository.has_uncommitted_changes().await) } else { None } };
    let (plan, has_uncommitted) = tokio::join!(plan(job, &contract), has_uncommitted);
    let plan = plan?;
    let text = plan.as_ref().map(Text::json);
    contract.plan = text.as_ref().map(Text::digest);
    // From the stored plan, since the reasons quote it and go into the log.
    let plan: Option<Plan> = text.as_ref().and_then(|text| serde_json::from_str(text.content()).ok());
    let assessed = risk::assess(&contract, plan.as_ref(), &job.settings()?.policy);
    assessed.reasons.into_iter().for_each(|reason| contract.risk.raise(assessed.level, reason));
    if let Some(Source::Pull { is_outsiders: true, .. }) = request.github.as_ref().map(|link| &link.source) {
        contract
            .risk
            .raise(RiskLevel::High, "its author has no write access, and their code will run in setup and the checks");
    }
    match has_uncommitted {
        _ if request.working_tree.is_some() => {}
        Some(true) => {
            contract.risk.raise(RiskLevel::Low, "your checkout has uncommitted changes, which the task does not see")
        }
        Some(false) => {}
        None => contract.risk.raise(RiskLevel::Low, "the task does not see any uncommitted changes in your checkout"),
    }
    job.report_with(Report::Assessed(Box::new(contract)), text.into_iter().collect()).await.map(drop)
}

/// The base branch's tip, and the pull request's head if the task starts from one.
async fn starting_point(job: &Job) -> Result<(CommitId, Option<Change>)> {
    let (task, mirror, branch) = (&job.task, job.mirror(), &job.task.request.base_branch);
    let from_clone = async || mirror.fetch(&job.repository(), branch, task.id.as_str()).await;
    let Some(link) = task.request.github.as_ref().filter(|link| link.source != Source::Request) else {
        return Ok((from_clone().await?, None));
    };
    // It saves most of the download, if the clone has the branch.
    if link.has_clone && !mirror.path().exists() && !job.repository().is_partial().await? {
        let _ = from_clone().await;
    }
    let base = job.fetch(&link.remote, &branch.reference()).await?;
    let head = match (&link.source, task.contract.as_ref().and_then(|earlier| earlier.start.as_ref())) {
        // The replacement has a history of its own by now.
        (Source::Pull { mode: PullMode::Replace, .. }, Some(earlier)) => earlier.head.clone(),
        (Source::Pull { number, .. }, _) => job.fetch(&link.remote, &format!("refs/pull/{number}/head")).await?,
        _ => return Ok((base, None)),
    };
    let start = Change { tree: mirror.tree_of(&head).await?, base: mirror.merge_base(&base, &head).await?, head };
    Ok((base, Some(start)))
}

/// All of the contract but the plan and the risk. `tried` is the content and path of a file in place of the base's.
pub async fn draft(
    job: &Job,
    base: CommitId,
    start: Option<Change>,
    tried: Option<(Vec<u8>, String)>,
) -> Result<Contract> {
    let (task, settings) = (&job.task, job.settings()?);
    let (own, policy) = (&settings.repository, &settings.policy);
    let (mirror, folder) = (job.mirror(), task.request.folder.clone());
    let survey = mirror.survey(&base, move |files| {
        let file =
            tried.or_else(|| project::settings_path(files, &folder).and_then(|path| Some((files.bytes(&path)?, path))));
        (file, project::detect_for(files, &folder), Sources::of_repository(files), lfs::is_used(files))
    });
    let (file, detected, mut sources, uses_lfs) = survey.await?;
    if uses_lfs {
        // It tells each checkout to look for pointers.
        std::fs::create_dir_all(mirror.lfs_store()).or_cannot("make a place for Git LFS content")?;
    }
    if let Some((bytes, path)) = &file {
        sources.add(SourceKind::Repository, path, Digest::of(bytes), true);
    }
    let file = file.map(|(bytes, path)| project::read_settings(&path, &bytes)).transpose();
    let file = file.map(Option::unwrap_or_default).map_err(|problem| {
        Problem::new(
            problem.message,
            format!("{}\nthe file is read from {}, so commit it", problem.hint, task.request.base_branch),
        )
    })?;

    let choose = |own: &Option<_>, file: Option<_>, detected| {
        own.clone()
            .map(|list| (list, Origin::Operator))
            .or(file.map(|list| (list, Origin::Repository)))
            .unwrap_or((detected, Origin::Detected))
    };
    let checks = choose(&own.check, file.check, detected.checks);
    let mut risk = Risk::default();
    if checks.1 == Origin::Detected && !detected.passed_over.is_empty() {
        let (most, rest) = (project::MOST_PROJECTS, some_of(&detected.passed_over));
        risk.raise(RiskLevel::Medium, format!("checks are detected for {most} projects at most, so not for {rest}"));
    }
    // Whoever wrote the checks down did not ask for guesses beside them.
    let setup = choose(&own.setup, file.setup, if checks.1 == Origin::Detected { detected.setup } else { vec![] });
    let formatters = choose(&own.format, file.format, vec![]);
    let serve = choose(&own.serve.clone().map(|one| vec![one]), file.serve.map(|one| vec![one]), vec![]);
    let (services, origin) = own
        .service
        .clone()
        .map(|list| (list, Origin::Operator))
        .unwrap_or((file.service.unwrap_or_default(), Origin::Repository));
    let no_sandbox = job.engine.sandbox.backend(&job.engine.spawner).await.err();
    let steps = |capability, (list, origin): (Vec<Proposed>, Origin)| {
        list.into_iter()
            .map(|proposed| step(policy, capability, proposed, origin, no_sandbox.clone()))
            .collect::<Result<Vec<_>>>()
    };

    let name = settings.agent_name(task.request.agent.as_deref());
    let source = task.request.github.as_ref().map(|link| &link.source);
    let is_outsiders = matches!(source, Some(Source::Pull { is_outsiders: true, .. }));
    let capabilities = match is_outsiders {
        true => Capabilities::default(),
        false => Capabilities {
            network: own.agent_network,
            mcp_servers: own.mcp_servers.clone(),
            reads_copies: own.agent_reads_copies,
        },
    };
    super::conversation::permit(policy, name, &capabilities)?;

    let home = &job.engine.home;
    sources.add(SourceKind::Operator, "policy", policy.digest(), true);
    if let Some(hash) = &settings.config_hash {
        sources.add(SourceKind::Operator, &home.config().to_string_lossy(), hash.clone(), true);
    }
    let instructions =
        read_optional(&home.instructions()).or_cannot(format!("read {}", home.instructions().display()))?;
    if !instructions.is_empty() {
        sources.advise(SourceKind::Operator, &home.instructions().to_string_lossy(), &instructions);
    }
    sources.add(SourceKind::Task, "request", task.request.goal.clone(), false);
    let (instructions, texts) = sources.finish();
    job.engine.store.keep(texts).await?;

    let prefix_is_taken = job.repository().tip(&"patchwright".parse()?).await?.is_some();
    Ok(Contract {
        goal: task.request.goal.clone(),
        notes: task.notes.clone(),
        plan: None,
        base_branch: task.request.base_branch.clone(),
        base,
        branch: match (source, &task.contract) {
            (_, Some(earlier)) => earlier.branch.clone(),
            (Some(Source::Pull { mode: PullMode::Continue | PullMode::Review, branch, .. }), _) => branch.clone(),
            _ => naming::branch(&task.request.title, &task.id, prefix_is_taken),
        },
        start,
        folder: task.request.folder.clone(),
        working_tree: task.request.working_tree.clone(),
        setup: steps(Capability::Setup, setup)?,
        checks: steps(Capability::Check, checks)?,
        formatters: steps(Capability::Check, formatters)?,
        services: services.into_iter().map(|service| service.admit(policy, origin)).collect::<Result<_>>()?,
        serve: steps(Capability::Check, serve)?.pop(),
        hosts: crate::proxy::listed_hosts(settings, &file.hosts, is_outsiders),
        caches: [&own.cache[..], &file.cache].concat(),
        // An outsider's code must not read the operator's secrets.
        copies: if is_outsiders { vec![] } else { own.copy.clone() },
        instructions,
        capabilities,
        agent: settings.agent(name)?,
        budget: settings.config.budget,
        risk,
    })
}

fn step(
    policy: &Policy,
    capability: Capability,
    proposed: Proposed,
    origin: Origin,
    no_sandbox: Option<String>,
) -> Result<Step> {
    proposed.run.check_for_credentials()?;
    let gate = policy
        .gate(capability, &proposed.run, proposed.network)?
        .max(no_sandbox.map_or(Gate::Open, |why| Gate::Unconfined { why }));
    Ok(Step::new(proposed, origin, gate))
}

async fn plan(job: &Job, contract: &Contract) -> Result<Option<Plan>> {
    if !job.task.request.plan || job.task.only_reviews() {
        return Ok(None);
    }
    let earlier = job.task.contract.as_ref();
    let digest: Option<Digest> = earlier.and_then(|earlier| earlier.plan.clone());
    let earlier_plan: Option<Plan> =
        job.engine.store.read(move |texts| digest.map(|digest| texts.json(&digest)).transpose()).await?;
    // After a pause or a change of settings, the plan still fits.
    let advice = |contract: &Contract| {
        contract
            .instructions
            .iter()
            .filter(|source| !source.enforced)
            .map(|source| source.hash.clone())
            .collect::<Vec<_>>()
    };
    if earlier.is_some_and(|earlier| {
        (&earlier.base, &earlier.start, &earlier.notes, advice(earlier))
            == (&contract.base, &contract.start, &contract.notes, advice(contract))
    }) {
        return Ok(earlier_plan);
    }

    let prompt = async {
        let (history, draft) = (job.mirror().recent_subjects(&contract.base).await?, contract.clone());
        job.engine.store.read(move |texts| prompt::planning(texts, &draft, earlier_plan.as_ref(), &history)).await
    };
    let own = (contract.working_tree.as_ref().unwrap_or(&contract.base), &contract.base);
    let subject = contract.start.as_ref().map_or(own, |start| (&start.head, &start.base));
    Conversation::consult(job, contract, Role::Planner, subject, prompt).await.map(Some)
}
