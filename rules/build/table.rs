//! Determinizes the triggers, and lays the DFA out in the gate's sparse format.

use std::collections::{BTreeSet, HashMap};

use hermes_shim_gate::format::{CLEAR, END, FLAGGED, HEADER_SIZE, MAGIC, SECRETS, SHELL, STRICT};
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind};

use crate::Result;
use crate::triggers::Named;

/// Every process maps the table. The format itself ends at 128 KiB.
const LARGEST_TABLE: usize = 96 << 10;
const LARGEST_DFA: usize = 32 << 20;

/// First byte, last byte and the state that they lead to.
type Edge = (u8, u8, usize);

/// States by number. The first two are [`CLEAR`] and [`FLAGGED`].
struct Graph(Vec<Vec<Edge>>);

pub fn compile(
    programs: &[Named],
    paths: &BTreeSet<String>,
    secrets: &BTreeSet<String>,
) -> Result<Vec<u8>> {
    // Many names share their triggers, and are then determinized once.
    let mut groups: HashMap<String, Vec<&str>> = HashMap::new();
    for program in programs {
        let shell = BTreeSet::from_iter(program.is_shell.then(String::new));
        let prints = BTreeSet::from_iter(program.prints_files.then(String::new));
        let asked = [
            (END, &program.balanced),
            (STRICT, &program.strict),
            (SHELL, &shell),
            (SECRETS, &prints),
        ];
        let branches: Vec<String> = asked
            .iter()
            .filter(|(_, triggers)| !triggers.is_empty())
            .map(|(separator, triggers)| format!(r"\x{separator:02x}{}", either(triggers.iter())))
            .collect();
        if !branches.is_empty() {
            groups.entry(either(branches.iter())).or_default().push(&program.name);
        }
    }
    let mut names: BTreeSet<String> =
        groups.iter().map(|(tail, names)| either(names.iter()) + tail).collect();
    names.insert(format!(r"\x{SECRETS:02x}{}", either(secrets.iter())));

    let mut graph = Graph(vec![Vec::new(), Vec::new()]);
    let starts = [graph.add(&either(names.iter()))?, graph.add(&either(paths.iter()))?];
    let classes = graph.merge_equal_states();
    let table = graph.lay_out(starts.map(|start| classes[start]));
    if table.len() > LARGEST_TABLE {
        return Err(
            format!("the gate takes {} bytes, over its cap; use fewer words", table.len()).into()
        );
    }
    Ok(table)
}

fn either(branches: impl Iterator<Item = impl AsRef<str>>) -> String {
    let branches: Vec<String> = branches.map(|branch| format!("(?:{})", branch.as_ref())).collect();
    format!("(?:{})", branches.join("|"))
}

impl Graph {
    /// Adds the DFA of an expression, cut off where it first matches, and returns its start.
    fn add(&mut self, expression: &str) -> Result<usize> {
        let config = dense::Config::new()
            .start_kind(StartKind::Anchored)
            .match_kind(MatchKind::All)
            .accelerate(false)
            .dfa_size_limit(Some(LARGEST_DFA))
            .determinize_size_limit(Some(LARGEST_DFA));
        let dfa = dense::Builder::new()
            .configure(config)
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .build(expression)?;
        let first = self.0.len();
        let mut queue = vec![dfa.start_state(&start::Config::new().anchored(Anchored::Yes))?];
        let mut numbers = HashMap::from([(queue[0], first)]);
        while let Some(&state) = queue.get(self.0.len() - first) {
            let mut edges = Vec::new();
            for byte in 0..=u8::MAX {
                let next = dfa.next_state(state, byte);
                if dfa.is_dead_state(next) {
                    continue;
                }
                let number = *numbers.entry(next).or_insert_with(|| {
                    if dfa.is_match_state(dfa.next_eoi_state(next)) {
                        return FLAGGED.into();
                    }
                    queue.push(next);
                    first + queue.len() - 1
                });
                extend(&mut edges, (byte, byte, number));
            }
            self.0.push(edges);
        }
        Ok(first)
    }

    /// Moore's minimization. Returns the new number of each old state.
    fn merge_equal_states(&mut self) -> Vec<usize> {
        let mut classes: Vec<usize> = (0..self.0.len()).map(|state| state.min(2)).collect();
        let mut count = 0;
        loop {
            let mut seen = HashMap::new();
            let mut merged = Vec::new();
            let refined = self.0.iter().enumerate().map(|(state, old)| {
                let mut edges = Vec::new();
                for &(first, last, to) in old {
                    extend(&mut edges, (first, last, classes[to]));
                }
                *seen.entry((classes[state], edges)).or_insert_with_key(|(_, edges)| {
                    merged.push(edges.clone());
                    merged.len() - 1
                })
            });
            let refined: Vec<usize> = refined.collect();
            if merged.len() == count {
                self.0 = merged;
                return classes;
            }
            (classes, count) = (refined, merged.len());
        }
    }

    /// Breadth first, with the states that read a name ahead of all others: most execs end in them.
    fn lay_out(&self, starts: [usize; 2]) -> Vec<u8> {
        let mut offsets = HashMap::from([CLEAR, FLAGGED].map(|state| (usize::from(state), state)));
        let mut order = Vec::new();
        let mut size = HEADER_SIZE;
        for (start, past_names) in [(starts[0], false), (starts[0], true), (starts[1], true)] {
            let mut queue = vec![start];
            let mut queued = BTreeSet::from([start]);
            let mut next = 0;
            while let Some(&state) = queue.get(next) {
                next += 1;
                offsets.entry(state).or_insert_with(|| {
                    let offset = size;
                    order.push(state);
                    size += 2 + 4 * self.0[state].len();
                    (offset / 2) as u16
                });
                let edges = self.0[state].iter().filter(|edge| past_names || edge.0 > SECRETS);
                queue.extend(edges.map(|edge| edge.2).filter(|to| queued.insert(*to)));
            }
        }
        let mut table = [MAGIC, (size as u32).to_le_bytes()].concat();
        table.extend(starts.iter().flat_map(|start| offsets[start].to_le_bytes()));
        for edges in order.into_iter().map(|state| &self.0[state]) {
            table.extend((edges.len() as u16).to_le_bytes());
            for (first, last, to) in edges {
                table.extend([*first, *last].into_iter().chain(offsets[to].to_le_bytes()));
            }
        }
        table
    }
}

/// Appends an edge, as part of the last one if that is its neighbour and leads to the same state.
fn extend(edges: &mut Vec<Edge>, (first, last, to): Edge) {
    match edges.last_mut() {
        Some(edge) if edge.2 == to && edge.1.checked_add(1) == Some(first) => edge.1 = last,
        _ => edges.push((first, last, to)),
    }
}
