//! What can be true of an item, and the tier that follows from it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use self::Fact::*;
use crate::Problem;

macro_rules! words {
    ($(#[$doc:meta])* $type:ident, $what:literal: $($(#[$item_doc:meta])* $variant:ident $word:literal,)*) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "&str", try_from = "String")]
        pub enum $type {
            $($(#[$item_doc])* $variant,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl FromStr for $type {
            type Err = Problem;

            fn from_str(word: &str) -> Result<Self, Problem> {
                Self::ALL.iter().copied().find(|known| known.name().eq_ignore_ascii_case(word)).ok_or_else(|| {
                    Problem::new(format!("{word:?} is not {}", $what), format!("choose from: {}", [$($word),*].join(", ")))
                })
            }
        }

        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(word: String) -> Result<Self, String> {
                word.parse().map_err(crate::toml_file::hinted)
            }
        }

        impl From<$type> for &str {
            fn from(value: $type) -> Self {
                value.name()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

words! {
    /// In the order of the queue.
    Tier, "a tier":
    Critical "critical",
    Ready "ready",
    Repair "repair",
    Review "review",
    Draft "draft",
    Stale "stale",
    Blocked "blocked",
}

words! {
    /// `docs/queue.md` says what each means.
    Fact, "a fact that `is:` knows":
    Issue "issue",
    Pull "pr",
    Merged "merged",
    Draft "draft",
    Mine "mine",
    Bot "bot",
    Assigned "assigned",
    Asked "review-requested",
    Urgent "urgent",
    Security "security",
    Accepted "accepted",
    Held "held",
    Passing "passing",
    Failing "failing",
    Pending "pending",
    Absent "checks-absent",
    NoCi "no-ci",
    BrokeBase "broke-base",
    Clean "mergeable",
    Conflicting "conflicting",
    Behind "behind",
    Queued "queued",
    Approved "approved",
    NeedsReview "needs-review",
    Objected "changes-requested",
    Unresolved "unresolved",
    Small "small",
    Overlapping "overlapping",
    Dependent "dependent",
    Blocking "blocking",
    Circular "circular",
    Claimed "claimed",
    Idle "idle",
    Partial "partial",
    Outdated "outdated",
    HasTask "task",
    TaskWaits "task-waits",
    Pinned "pinned",
    Snoozed "snoozed",
}

words! {
    Sort, "an order":
    Rank "rank",
    Tier "tier",
    Newest "newest",
    Oldest "oldest",
    Active "active",
    Idle "idle",
    Smallest "smallest",
    Largest "largest",
    Overlap "overlap",
    Depth "depth",
    Unblocks "unblocks",
    Repository "repository",
    Number "number",
    Title "title",
    Author "author",
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Facts(u64);

impl FromIterator<Fact> for Facts {
    fn from_iter<I: IntoIterator<Item = Fact>>(facts: I) -> Self {
        Self(facts.into_iter().fold(0, |bits, fact| bits | 1 << fact as u64))
    }
}

impl Facts {
    pub fn set(&mut self, fact: Fact, holds: bool) {
        self.0 |= u64::from(holds) << fact as u64;
    }

    pub fn add(&mut self, more: Self) {
        self.0 |= more.0;
    }

    pub fn has(self, fact: Fact) -> bool {
        self.0 >> fact as u64 & 1 == 1
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn any<const N: usize>(self, facts: [Fact; N]) -> bool {
        self.meets(Self::from_iter(facts))
    }

    pub fn iter(self) -> impl Iterator<Item = Fact> {
        Fact::ALL.iter().copied().filter(move |fact| self.has(*fact))
    }

    pub fn needs_repair(self) -> bool {
        self.any([Failing, Conflicting, Behind, Objected, Unresolved])
    }

    /// Whether the next move is the operator's own.
    pub fn is_on_operator(self) -> bool {
        self.any([Asked, Assigned, TaskWaits]) || self.has(Mine) && self.needs_repair()
    }

    pub fn tier(self) -> Tier {
        if self.any([Urgent, BrokeBase]) { Tier::Critical } else { self.standing() }
    }

    /// The tier that it would have if it were not critical.
    pub fn standing(self) -> Tier {
        let is_sure = !self.any([Partial, Outdated]);
        let can_merge =
            self.has(Clean) && self.any([Passing, NoCi]) && !self.any([Draft, NeedsReview]) && !self.needs_repair();
        match () {
            () if self.has(Merged) => Tier::Review,
            () if self.any([Held, Dependent, Claimed, Queued]) => Tier::Blocked,
            () if is_sure && can_merge => Tier::Ready,
            () if self.has(Idle) => Tier::Stale,
            () if self.has(Issue) && is_sure && self.any([Assigned, Accepted]) => Tier::Ready,
            () if self.has(Draft) => Tier::Draft,
            () if self.needs_repair() => Tier::Repair,
            () if self.any([Issue, NeedsReview]) => Tier::Review,
            // It waits for checks, for GitHub or for a sync.
            () => Tier::Blocked,
        }
    }
}
