//! Every mutation under every accident: exactly one write or none, and a settlement that says which.

use std::thread;

use patchwright_core::Timestamp;
use patchwright_core::preview::Action;
use patchwright_core::task::Settlement;
use patchwright_practice::github::Fault;

use super::driver::{Approved, assert_refused, assert_stale, done};
use super::fixtures::{FIXTURES, Fixture, Guard};
use super::scene::{Gate, Scene, Topic};

/// One mutation, approved and not yet sent.
struct Trial<'a> {
    scene: &'a mut Scene,
    fixture: &'static Fixture,
    topic: Topic,
    approved: Approved,
    writes_before: usize,
}

impl Trial<'_> {
    fn fault(&self, fault: Fault) {
        self.scene.github.fault(self.fixture.call.0, self.fixture.call.1, 1, fault);
    }

    fn perform(&mut self) -> Settlement {
        self.scene.relay.perform(&self.approved)
    }

    fn settle(&mut self) -> Settlement {
        self.scene.relay.settle(&self.approved)
    }

    /// Begins the write, and waits until GitHub has it in hand.
    fn hold(&mut self, after_effect: bool) -> Gate {
        let (gate, hook) = Gate::new();
        self.fault(if after_effect { Fault::after(hook) } else { Fault::before(hook) });
        self.scene.relay.begin(&self.approved);
        gate.wait();
        gate
    }

    #[track_caller]
    fn wrote(&self, times: usize) {
        assert_eq!(self.scene.writes() - self.writes_before, times);
    }

    /// And stays so, whether the engine asks again or sends it again.
    #[track_caller]
    fn is_done_once(&mut self, settlement: Settlement, raced: bool) {
        let receipt = done(settlement);
        assert!((self.fixture.shows)(self.scene, &self.topic, &receipt), "{receipt:?}");
        assert_eq!(receipt.race.is_some(), raced, "{receipt:?}");
        self.approved = self.approved.again();
        assert_eq!((done(self.perform()), done(self.settle())), (receipt.clone(), receipt));
        self.wrote(1);
    }

    /// And the next token makes the one write.
    #[track_caller]
    fn is_not_done_yet(&mut self, settlement: Settlement) {
        assert_eq!(settlement, Settlement::NotDone);
        self.wrote(0);
        self.approved = self.approved.again();
        let settlement = self.perform();
        self.is_done_once(settlement, false);
    }
}

type Accident = (&'static str, fn(&mut Trial));

const ACCIDENTS: [Accident; 13] = [
    ("none", |trial| {
        let settlement = trial.perform();
        trial.is_done_once(settlement, false);
    }),
    ("reply lost after the effect", |trial| {
        trial.fault(Fault::DropReply);
        let settlement = trial.perform();
        trial.is_done_once(settlement, false);
    }),
    ("5xx after the effect", |trial| {
        trial.fault(Fault::FailAfter(502));
        let settlement = trial.perform();
        trial.is_done_once(settlement, false);
    }),
    ("5xx before the effect", |trial| {
        trial.fault(Fault::Fail(502));
        let settlement = trial.perform();
        trial.is_not_done_yet(settlement);
    }),
    ("relay killed after the effect", |trial| {
        let _gate = trial.hold(true);
        trial.scene.restart();
        let settlement = trial.settle();
        trial.is_done_once(settlement, false);
    }),
    ("relay killed before the effect", |trial| {
        let (gate, hook) = Gate::new();
        [Fault::before(hook), Fault::DropRequest].into_iter().for_each(|fault| trial.fault(fault));
        trial.scene.relay.begin(&trial.approved);
        gate.wait();
        trial.scene.restart();
        drop(gate);
        let settlement = trial.settle();
        trial.is_not_done_yet(settlement);
    }),
    ("engine killed", |trial| {
        let gate = trial.hold(false);
        let mut orphan = std::mem::replace(&mut trial.scene.relay, trial.scene.desk.start());
        orphan.hang_up();
        trial.scene.relay.begin_to_settle(&trial.approved);
        drop(gate);
        assert!(orphan.ends_well());
        let settlement = trial.scene.relay.settlement();
        trial.is_done_once(settlement, false);
    }),
    ("expired token", |trial| {
        let validity = &mut trial.approved.intent.validity;
        (validity.from, validity.until) = (Timestamp::from_millis(0), validity.from);
        assert_refused(trial.perform(), "expired");
        trial.wrote(0);
    }),
    ("replayed token", |trial| {
        let token = trial.scene.relay.mint(&trial.approved);
        done(trial.perform());
        assert_refused(trial.perform(), "already used");
        trial.scene.restart();
        trial.scene.relay.present(token, &trial.approved.texts);
        assert_refused(trial.scene.relay.settlement(), "not made for this action");
        trial.wrote(1);
    }),
    ("altered action", |trial| {
        let mut token = trial.scene.relay.mint(&trial.approved);
        token.intent = trial.approved.changed(|write| write.repeat = 1).intent;
        trial.scene.relay.present(token, &trial.approved.texts);
        assert_refused(trial.scene.relay.settlement(), "not made for this action");
        trial.wrote(0);
    }),
    ("altered text", |trial| {
        for digest in trial.approved.texts.clone().keys() {
            let mut altered = trial.approved.clone();
            altered.texts.get_mut(digest).unwrap().push(' ');
            assert_refused(trial.scene.relay.perform(&altered), "not the one that was approved");
            trial.approved = trial.approved.again();
        }
        trial.wrote(0);
    }),
    ("head moved before the read", |trial| {
        trial.fixture.disturb(&trial.scene.github, &trial.topic);
        let settlement = trial.perform();
        if trial.fixture.guard == Guard::Commit {
            return trial.is_done_once(settlement, false);
        }
        assert_stale(settlement, "");
        trial.wrote(0);
    }),
    ("head moved after the read", |trial| {
        let gate = trial.hold(false);
        trial.topic.move_head(&trial.scene.github);
        drop(gate);
        let settlement = trial.scene.relay.settlement();
        if trial.fixture.guard != Guard::Swap {
            return trial.is_done_once(settlement, trial.fixture.guard == Guard::Reads);
        }
        assert_stale(settlement, "");
        trial.wrote(0);
    }),
];

fn suffer_every_accident(fixture: &'static Fixture) {
    let mut scene = Scene::new();
    for (name, accident) in ACCIDENTS {
        let mut topic = scene.topic();
        let approved = scene.approve(|pen| (fixture.arrange)(&scene, &mut topic, pen));
        assert!(matches!(&approved.intent.action, Action::Github(write) if write.mutation.name() == fixture.name));
        let mut trial = Trial { writes_before: scene.writes(), scene: &mut scene, fixture, topic, approved };
        // A failure is reported under its thread's name.
        thread::scope(|scope| {
            let named = thread::Builder::new().name(format!("{}: {name}", fixture.name));
            named.spawn_scoped(scope, || accident(&mut trial)).unwrap();
        });
        assert_eq!(scene.github.pending_faults(), 0, "{}: {name}", fixture.name);
    }
    scene.finish();
}

#[test]
fn every_mutation_happens_once_or_not_at_all() {
    thread::scope(|scope| {
        for share in FIXTURES.chunks(4) {
            scope.spawn(|| share.iter().for_each(suffer_every_accident));
        }
    });
}
