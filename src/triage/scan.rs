//! The one pass over a whole log: finds its causes, and keeps the blocks that the excerpt may need.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::rc::Rc;

use super::blocks::{Block, Blocks, Spot};
use super::compile_errors::CompileErrors;
use super::harness::{Harness, Output};
use super::rule::{Rank, Role, Rule};
use super::rules::{Index, MARKER, Rules, TARGET};
use super::sighting::{self, SightedCause};
use super::tally::{Source, Tally};
use super::{failed_target, markers, text};
use crate::model::{CauseKind, Masker};

/// Kept from before the first failed step, and from the end of the log.
const RECENT_BLOCKS: usize = 16;
/// The surroundings of this many causes of each kind are kept too, while there is room.
const SHOWN_PER_KIND: usize = 2;
const MOST_PINNED_BLOCKS: usize = 32;
const REMEMBERED_LINES: usize = 1024;
const LONGEST_REMEMBERED: usize = 512;

/// What the rules make of a line.
#[derive(Clone, Default)]
enum Reading {
    #[default]
    Nothing,
    StepFailed,
    TestPassed {
        output_above: usize,
    },
    Cause(Rc<SightedCause>, Source),
}

/// Logs repeat themselves, and looking a line up is cheaper than reading it again.
#[derive(Clone, Default)]
struct Memory {
    line: Vec<u8>,
    /// How many of the line's rules were tried.
    rules: usize,
    reading: Reading,
}

struct Scan<'a> {
    rules: &'a [Rule],
    masker: &'a Masker,
    tally: Tally,
    harness: Harness,
    compile_errors: CompileErrors,
    failed_target: Option<String>,
    step_failed: bool,
    memory: Vec<Memory>,
}

pub struct Scanned {
    pub tally: Tally,
    pub kept: Vec<Rc<Block>>,
    pub failed_target: Option<String>,
    /// The blocks at the log's end.
    pub last: VecDeque<Rc<Block>>,
}

/// `output` says who prints the log's first lines.
pub fn scan(log: impl Read, output: Output, rules: &Rules, masker: &Masker) -> io::Result<Scanned> {
    let mut scan = Scan {
        rules: &rules.0.rules,
        masker,
        tally: Tally::default(),
        harness: Harness::within(output),
        compile_errors: CompileErrors::default(),
        failed_target: None,
        step_failed: false,
        memory: vec![Memory::default(); REMEMBERED_LINES],
    };
    let mut blocks = Blocks::new(log);
    let mut recent = VecDeque::new();
    let mut pinned = BTreeMap::new();
    let by_line = |block: &Rc<Block>| ((block.first_line, block.bytes.len()), block.clone());
    let mut previous = Rc::new(Block::default());
    let mut block = Rc::new(blocks.read()?);
    while !block.bytes.is_empty() {
        let next = Rc::new(blocks.read()?);
        let around = [&previous, &block, &next];
        let failed_before = scan.step_failed;
        let has_new_cause = scan.block(&rules.0.for_scan, around);
        if recent.len() == RECENT_BLOCKS {
            recent.pop_front();
        }
        recent.push_back(block.clone());
        if scan.step_failed != failed_before {
            pinned.extend(recent.iter().chain(around).map(by_line));
        } else if has_new_cause && pinned.len() < MOST_PINNED_BLOCKS {
            pinned.extend(around.map(by_line));
        }
        previous = block;
        block = next;
    }
    pinned.extend(recent.iter().map(by_line));
    scan.harness.close(&mut scan.tally, masker);
    Ok(Scanned {
        tally: scan.tally,
        kept: pinned.into_values().collect(),
        failed_target: scan.failed_target,
        last: recent,
    })
}

/// Calls `visit` with each line of the middle block that some rules may match, and with those rules in order.
pub fn candidates<'a>(index: &Index, around: [&'a [u8]; 3], mut visit: impl FnMut(&Spot<'a>, &[usize])) {
    let mut hits = Vec::new();
    index.words.find(around[1], |at, ids| hits.push((at, ids)));
    let mut hits = hits.into_iter().peekable();
    let mut ids = Vec::new();
    let mut end = 0;
    while end < around[1].len() {
        let next = if index.wordless.is_empty() { hits.peek().map(|(at, _)| *at) } else { Some(end) };
        let Some(at) = next else { break };
        let spot = Spot::new(around, at);
        end = spot.start() + spot.line.len();
        ids.clone_from(&index.wordless);
        while let Some((_, more)) = hits.next_if(|(at, _)| *at < end) {
            ids.extend_from_slice(more);
        }
        ids.sort_unstable();
        ids.dedup();
        visit(&spot, &ids);
    }
}

impl Scan<'_> {
    /// Returns whether the middle block has a new cause that the excerpt may want to show.
    fn block(&mut self, index: &Index, around: [&Rc<Block>; 3]) -> bool {
        let mut numbers = around[1].line_numbers();
        let mut has_new_cause = false;
        let unfinished = self.tally.unfinished();
        // The latest routine marker, which is followed only once something comes after it that is not one.
        let mut routine = None;
        candidates(index, around.map(|block| &block.bytes[..]), |spot, mut ids| {
            if let [rules @ .., MARKER] = ids {
                ids = rules;
                if self.harness.is_idle() && markers::is_routine(spot.line) {
                    routine = Some(*spot);
                } else {
                    self.follow(routine.take().iter().chain([spot]), &mut numbers);
                }
            }
            if let [rules @ .., TARGET] = ids {
                ids = rules;
                self.note_target(spot);
            }
            // A rule that cannot matter any more still takes its lines from those after it.
            let Some(last) = ids.iter().rposition(|&id| self.can_matter(&self.rules[id], around[1])) else { return };
            let reading = self.recall(spot, &ids[..=last]);
            if !matches!(reading, Reading::Nothing) {
                self.follow(routine.take().iter(), &mut numbers);
            }
            match reading {
                Reading::Nothing => {}
                Reading::StepFailed => self.step_failed = true,
                Reading::TestPassed { output_above } => self.tally.forget_since(numbers(spot) - output_above as u64),
                Reading::Cause(sighting, source) => {
                    if self.can_matter(&self.rules[source.0], around[1]) {
                        let nth = self.count(Rc::unwrap_or_clone(sighting), source, spot, numbers(spot));
                        has_new_cause |= nth.is_some_and(|nth| nth <= SHOWN_PER_KIND);
                    }
                }
            }
        });
        self.follow(routine.iter(), &mut numbers);
        has_new_cause || (unfinished + 1..=SHOWN_PER_KIND).contains(&self.tally.unfinished())
    }

    fn follow<'s>(&mut self, markers: impl Iterator<Item = &'s Spot<'s>>, numbers: &mut impl FnMut(&Spot) -> u64) {
        for spot in markers {
            self.harness.follow(spot.line, numbers(spot), &mut self.tally, self.masker);
        }
    }

    fn note_target(&mut self, spot: &Spot) {
        if self.failed_target.is_none() {
            self.failed_target = failed_target::named_in(&text::shown(spot.line, self.masker));
        }
    }

    /// Completes a cause from what came before it in the log, and returns what [`Tally::add`] does.
    fn count(&mut self, mut sighting: SightedCause, source: Source, spot: &Spot, number: u64) -> Option<usize> {
        let rule = &self.rules[source.0];
        let output = self.harness.output(&text::clean(spot.line, self.masker))?;
        if sighting.cause.kind == CauseKind::Compile {
            self.compile_errors.trace(&mut sighting.cause, rule, spot, self.masker);
        }
        sighting.is_printed_by_test = output.is_printed_by_test(number);
        if sighting.is_printed_by_test && sighting.case.is_none() {
            output.name_in(&mut sighting.cause, rule.rank, self.masker);
        }
        let nth = self.tally.add(&sighting, rule.rank, source, number);
        // Tests that fail for reasons of their own complain about the network too.
        let explains = sighting.cause.kind != CauseKind::Network && self.tally.is_cause(&sighting.cause.signature);
        if sighting.is_printed_by_test && explains {
            output.show(&sighting.cause);
        }
        nth
    }

    fn can_matter(&self, rule: &Rule, block: &Block) -> bool {
        match rule.role {
            // Even a vague rule may know the place of a test that another line reports.
            Role::Cause(kind) if rule.rank == Rank::Cause || kind == CauseKind::Test => true,
            // Clean-up after a failure complains a lot.
            Role::Cause(_) => !self.step_failed && (rule.rank == Rank::Symptom || !self.tally.has_cause()),
            Role::Failed => !self.step_failed,
            Role::Passed => self.tally.has_news_near(block.first_line),
            Role::Ignore | Role::Step | Role::Hint | Role::Noise => false,
        }
    }

    fn recall(&mut self, spot: &Spot, ids: &[usize]) -> Reading {
        let line = text::clean(spot.line, self.masker);
        let slot = memory_slot(&line);
        let memory = &self.memory[slot];
        if memory.line == *line && memory.rules == ids.len() {
            return memory.reading.clone();
        }
        let (reading, by_neighbours) = self.read(&line, spot, ids);
        if !by_neighbours && line.len() <= LONGEST_REMEMBERED {
            let memory = &mut self.memory[slot];
            line[..].clone_into(&mut memory.line);
            memory.rules = ids.len();
            memory.reading = reading.clone();
        }
        reading
    }

    /// Also returns whether other lines had a say.
    fn read(&self, line: &[u8], spot: &Spot, ids: &[usize]) -> (Reading, bool) {
        let own = text::unlabelled(line);
        let mut by_neighbours = false;
        let reading = ids.iter().find_map(|&id| {
            let rule = &self.rules[id];
            let pattern = rule.matching(own)?;
            for ignore in
                self.rules[..id].iter().filter(|rule| rule.role == Role::Ignore && rule.matching(own).is_some())
            {
                by_neighbours |= ignore.reads_neighbours();
                if sighting::neighbours_agree(ignore, spot, self.masker) {
                    return Some(Reading::Nothing);
                }
            }
            by_neighbours |= rule.reads_neighbours();
            match rule.role {
                Role::Cause(kind) => sighting::sight((rule, &rule.matches[pattern]), kind, own, spot, self.masker)
                    .map(|sighting| Reading::Cause(Rc::new(sighting), (id, pattern))),
                Role::Passed => sighting::distance(rule.from.as_ref()?, spot.above(), self.masker)
                    .map(|output_above| Reading::TestPassed { output_above }),
                Role::Failed => Some(Reading::StepFailed),
                Role::Ignore | Role::Step | Role::Hint | Role::Noise => None,
            }
        });
        (reading.unwrap_or_default(), by_neighbours)
    }
}

/// A weak hash will do: lines that collide are only read again.
fn memory_slot(line: &[u8]) -> usize {
    let mix = |hash: u64, word: &[u8; 8]| {
        (hash.rotate_left(23) ^ u64::from_le_bytes(*word)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    };
    (line.as_chunks().0.iter().chain(line.last_chunk()).fold(0, mix) >> 48) as usize % REMEMBERED_LINES
}
