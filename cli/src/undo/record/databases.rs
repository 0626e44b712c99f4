//! Recording a database on a local server, as its state before and after each step that connects.
//!
//! The last state stays in the journal between steps, so a database that has not changed is not
//! dumped again. One to which a process stays connected is looked at whenever a step begins or ends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use super::{Occasion, Recorder};
use crate::base::procfs::{Process, ProcessId};
use crate::base::sync::lock;
use crate::session::databases::{Connection, Engine, Location};
use crate::undo::external::{Client, Database, Probe, Trouble};
use crate::undo::model::{
    Content, Event, ExternalEdit, ExternalState, ExternalValue, Intent, StepHeader, StepKey,
    StepKind, external_path,
};

/// How long a program waits for a save, at most.
const HOLDING_UP: Duration = Duration::from_secs(8);
/// After a version that took longer, the commands are spared for so many times as long.
const NOTICEABLE: Duration = Duration::from_millis(1200);
const REST_FACTOR: u32 = 30;
/// How long a dump may take for which no program waits.
const AFTERWARDS: Duration = Duration::from_secs(30);
/// A database that was too slow is not tried again for this long, as every step would wait in vain.
const GIVEN_UP: Duration = Duration::from_secs(600);
const MOST_AT_ONE_SERVER: usize = 4;
const NO_LOGIN: &str = "no login for it was found; set DATABASE_URL, in the environment or in .env";

#[derive(Default)]
pub struct Databases {
    watched: Mutex<HashMap<PathBuf, Arc<Mutex<Watched>>>>,
    /// When a connection's logins last named each database.
    named: Mutex<HashMap<String, Instant>>,
    /// The processes that have connected, to be read while a dump is under way.
    users: Mutex<HashSet<ProcessId>>,
    /// For the versions between commands, and for those that a command waits for.
    background_rest: Rest,
    waiting_rest: Rest,
}

/// A large, locked or frozen database must not be looked at for every command.
#[derive(Default)]
struct Rest(Mutex<Option<Instant>>);

impl Rest {
    fn is_over(&self) -> bool {
        lock(&self.0).is_none_or(|until| until <= Instant::now())
    }

    fn begin_if_slow(&self, look_began: Instant) {
        let took = look_began.elapsed();
        if took > NOTICEABLE {
            *lock(&self.0) = Some(look_began + took * REST_FACTOR);
        }
    }
}

/// Whoever locks it may be dumping the database.
#[derive(Default)]
struct Watched {
    client: Option<Client>,
    /// The state that the journal has, and the mark under which it still holds.
    known: Option<(Option<String>, ExternalValue)>,
    /// The step that its changes belong to.
    step: Option<StepKey>,
    /// That step is only there for what the connections that stay open write.
    is_held_open: bool,
    users: Vec<User>,
    /// The marks of the server's other databases at the last look.
    others: BTreeMap<String, String>,
    /// When the connection came that began the watch.
    since: Option<Instant>,
    /// The last step that could not save it, and why.
    failure: Option<(StepKey, Trouble, Instant)>,
}

struct User {
    process: ProcessId,
    step: StepKey,
    header: Arc<StepHeader>,
}

impl Databases {
    fn all(&self) -> Vec<(PathBuf, Arc<Mutex<Watched>>)> {
        lock(&self.watched)
            .iter()
            .map(|(path, watched)| (path.clone(), Arc::clone(watched)))
            .collect()
    }
}

impl Recorder {
    /// Saves what a connection could destroy, or notes why it cannot.
    pub fn before_connection(
        &self,
        step: StepKey,
        process: ProcessId,
        connection: &Connection,
        is_confined: bool,
    ) {
        let began = Instant::now();
        let server = format!("{} at {}", connection.engine.name(), connection.endpoint);
        let ways = match &connection.location {
            Location::Nowhere => return,
            Location::Elsewhere(hosts) => {
                let title = format!("{} at {}", connection.engine.name(), hosts.join(" or "));
                return self.note_unsaved(step, title, "it is on another machine".into());
            }
            _ if connection.engine != Engine::Postgres => Err("only PostgreSQL is saved".into()),
            _ if is_confined => Err("the program runs in a sandbox".into()),
            Location::BehindRelay(relay) => Err(format!(
                "{relay} takes the connection, and may pass it on; connect to the server's own port"
            )),
            Location::Here => match Client::ways_in(&connection.endpoint, &connection.logins) {
                Ok(ways) if ways.is_empty() => Err(NO_LOGIN.into()),
                ways => ways.map_err(|trouble| trouble.to_string()),
            },
        };
        let ways = match ways {
            Ok(ways) => ways,
            Err(cause) => return self.note_unsaved(step, server, cause),
        };
        lock(&self.databases.named).extend(ways.iter().map(|it| (it[0].database.title(), began)));
        let is_guess = connection.logins.iter().all(|login| login.database.is_none());
        for (index, clients) in ways.iter().enumerate() {
            let saved = match index < MOST_AT_ONE_SERVER {
                true => self.open_database(step, process, clients, began),
                false => Err(Trouble::Failed(format!(
                    "only {MOST_AT_ONE_SERVER} databases of a server are saved"
                ))),
            };
            if is_guess && saved == Ok(false) {
                self.note_unsaved(step, server.clone(), NO_LOGIN.into());
            }
            if let Err(trouble) = saved {
                let remedy = match trouble {
                    Trouble::Slow(_) => "; work on a smaller copy, or dump it yourself first",
                    _ => "",
                };
                self.note_unsaved(step, clients[0].database.title(), format!("{trouble}{remedy}"));
            }
        }
    }

    fn note_unsaved(&self, step: StepKey, title: String, cause: String) {
        let path = external_path(&title);
        self.ledger().note_external(step, &path, ExternalEdit::Unsaved { cause });
    }

    /// The server's counters tell of writes to a database that only the program's own code names.
    fn note_others(&self, watched: &mut Watched, database: &Database, probe: Option<&Probe>) {
        let marks = probe.map(|probe| probe.others.clone()).unwrap_or_default();
        let earlier = std::mem::replace(&mut watched.others, marks);
        let Some(step) = watched.step.filter(|_| probe.is_some()) else { return };
        for (name, mark) in earlier {
            let fate = match watched.others.get(&name) {
                Some(present) if *present == mark => continue,
                Some(_) => "written to",
                None => "dropped",
            };
            let title = Database { name, ..database.clone() }.title();
            let named = lock(&self.databases.named).get(&title).copied();
            if named < watched.since {
                let cause = format!(
                    "it was {fate} during the step, and no variable names it; give its URL in .env"
                );
                self.note_unsaved(step, title, cause);
            }
        }
    }

    /// Whether the database exists.
    fn open_database(
        &self,
        step: StepKey,
        process: ProcessId,
        clients: &[Client],
        began: Instant,
    ) -> Result<bool, Trouble> {
        let deadline = began + HOLDING_UP;
        let path = external_path(&clients[0].database.title());
        let watched = Arc::clone(lock(&self.databases.watched).entry(path.clone()).or_default());
        let mut watched = lock_until(&watched, deadline)?;
        let header = self.ledger().steps.get(&step).map(|progress| Arc::clone(&progress.header));
        let header = header.unwrap_or_else(|| Arc::new(StepHeader::unknown()));
        let is_known_user = watched.users.iter().any(|user| user.step == step);
        // A server that reconnects does not take over from the command that is at work.
        let yields = header.kind == StepKind::Background
            && watched.step.is_some_and(|it| self.is_under_way(it));
        watched.users.retain(|user| {
            user.process != process && (user.step == step || user.process.find().is_some())
        });
        watched.users.push(User { process, step, header });
        lock(&self.databases.users).insert(process);
        if watched.step.is_some() && (is_known_user && !watched.is_held_open || yields) {
            return Ok(watched.known.as_ref().is_some_and(|(mark, _)| mark.is_some()));
        }
        if let Some((failed_step, trouble, when)) = &watched.failure
            && (*failed_step == step
                || matches!(trouble, Trouble::Slow(_)) && when.elapsed() < GIVEN_UP)
        {
            return Err(trouble.clone());
        }
        let mut first_trouble = None;
        for client in clients {
            match self.take_version(&path, &mut watched, client, deadline) {
                Ok(probe) => {
                    if !watched.is_held_open {
                        watched.since = Some(began);
                    }
                    watched.client = Some(client.clone());
                    watched.failure = None;
                    self.hand_database_to(&path, &mut watched, Some(step), false);
                    return Ok(probe.is_some());
                }
                Err(trouble) => first_trouble = first_trouble.or(Some(trouble)),
            }
        }
        let trouble = first_trouble.unwrap_or(Trouble::Changed);
        watched.failure = Some((step, trouble.clone(), Instant::now()));
        Err(trouble)
    }

    fn is_under_way(&self, step: StepKey) -> bool {
        self.ledger().steps.get(&step).is_some_and(|progress| !progress.is_over)
    }

    /// Brings the journal's state up to date. If it has changed, that goes to the step which has it.
    fn take_version(
        &self,
        path: &Path,
        watched: &mut Watched,
        client: &Client,
        deadline: Instant,
    ) -> Result<Option<Probe>, Trouble> {
        let probe = client.probe(deadline)?;
        self.note_others(watched, &client.database, probe.as_ref());
        let mark = probe.as_ref().map(|probe| probe.mark.clone());
        if watched.known.as_ref().is_some_and(|(known, _)| *known == mark) {
            return Ok(probe);
        }
        let value_of =
            |contents| ExternalValue::Database { database: client.database.clone(), contents };
        let is_new = |value: &ExternalValue| {
            watched.known.as_ref().is_none_or(|(_, known)| !known.is_like(value))
        };
        let state = match &probe {
            None => ExternalState::new(value_of(None), Content::Unread),
            Some(probe) if probe.size > self.store.limits().max_copy => {
                return Err(Trouble::Failed(
                    "it is larger than undo.max_copy, which you can raise".into(),
                ));
            }
            Some(probe) => {
                let (value, bytes) = self.holding.hold_external(|file| {
                    let value = value_of(Some(client.dump(probe, file, deadline)?));
                    Ok((is_new(&value), value))
                })?;
                ExternalState::new(value, bytes)
            }
        };
        let value = state.value.clone();
        if is_new(&value) {
            self.ledger()
                .journal
                .add(&Event::ExternalState { path: path.into(), state: Box::new(state) });
        }
        watched.known = Some((mark, value));
        Ok(probe)
    }

    /// What changes from now on belongs to this step, or to nobody.
    fn hand_database_to(
        &self,
        path: &Path,
        watched: &mut Watched,
        step: Option<StepKey>,
        is_held_open: bool,
    ) {
        watched.step = step;
        watched.is_held_open = is_held_open;
        let mut ledger = self.ledger();
        match step {
            Some(step) => ledger.open_external(Intent::new(step, path.into(), None)),
            None => ledger.leave_external(path, true),
        }
    }

    /// Looks at the databases that are due.
    pub(super) fn close_databases(&self, occasion: Occasion) {
        for (path, watched) in self.databases.all() {
            let mut watched = lock(&watched);
            let Some(step) = watched.step else { continue };
            let is_due = match occasion {
                Occasion::Reader | Occasion::End => true,
                Occasion::Boundary
                    if watched.is_held_open && self.databases.background_rest.is_over() =>
                {
                    true
                }
                _ if watched.is_held_open => {
                    watched.users.iter().all(|user| user.process.find().is_none())
                }
                _ => !self.is_under_way(step),
            };
            if is_due {
                let began = Instant::now();
                let was_held_open = watched.is_held_open;
                self.close_database(&path, &mut watched, occasion, began + AFTERWARDS);
                if was_held_open {
                    self.databases.background_rest.begin_if_slow(began);
                }
            }
        }
    }

    pub fn database_users(&self) -> Vec<Process> {
        let mut users = lock(&self.databases.users);
        let living: Vec<Process> = users.iter().filter_map(|user| user.find()).collect();
        *users = living.iter().map(|process| process.id).collect();
        living
    }

    /// Unlike a closing, this is done by the time it returns.
    pub fn version_held_databases(&self) {
        if !self.databases.waiting_rest.is_over() {
            return;
        }
        let began = Instant::now();
        let deadline = began + HOLDING_UP;
        for (path, watched) in self.databases.all() {
            if let Ok(mut watched) = lock_until(&watched, deadline)
                && watched.is_held_open
            {
                self.close_database(&path, &mut watched, Occasion::Boundary, deadline);
            }
        }
        self.databases.waiting_rest.begin_if_slow(began);
    }

    fn close_database(
        &self,
        path: &Path,
        watched: &mut Watched,
        occasion: Occasion,
        deadline: Instant,
    ) {
        let Some(client) = watched.client.clone() else { return };
        // The users are looked for first: what one that has ended wrote is then in the version.
        watched.users.retain(|user| {
            occasion < Occasion::End
                && (self.is_under_way(user.step) || user.process.find().is_some())
        });
        let probe = self.take_version(path, watched, &client, deadline);
        if probe.is_err() && watched.users.is_empty() {
            watched.step = None;
            watched.is_held_open = false;
            return self.ledger().leave_external(path, false);
        }
        let Ok(probe) = probe else {
            // A user's transaction may be in the way. It stays with this step until that is over.
            watched.is_held_open = watched.step.is_some_and(|step| !self.is_under_way(step));
            return;
        };
        if let Some(user) = watched.users.iter().rev().find(|user| self.is_under_way(user.step)) {
            let step = user.step;
            return self.hand_database_to(path, watched, Some(step), false);
        }
        if probe.is_none_or(|probe| probe.connections == 0) {
            watched.users.clear();
        }
        // The heir is opened under the same lock, or it would end as soon as it began.
        let Some(user) = watched.users.last() else {
            return self.hand_database_to(path, watched, None, false);
        };
        let header = StepHeader { kind: StepKind::Background, ..(*user.header).clone() };
        let mut ledger = self.ledger();
        let heir = ledger.begin_step(Arc::new(header), true);
        ledger.open_external(Intent::new(heir, path.into(), None));
        watched.step = Some(heir);
        watched.is_held_open = true;
    }
}

fn lock_until(
    watched: &Mutex<Watched>,
    deadline: Instant,
) -> Result<MutexGuard<'_, Watched>, Trouble> {
    loop {
        match watched.try_lock() {
            Ok(guard) => return Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                return Err(Trouble::Slow("an earlier dump".into()));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}
