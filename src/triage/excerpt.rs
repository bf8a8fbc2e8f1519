//! Chooses the lines that best explain a failure, also for tools that no rule knows.
//!
//! Nobody knows where an explanation starts or how long it is, so we guess many passages: short and long ones
//! at each suspicious line, and before the end of the failed step. The excerpt holds as much of their
//! likelihood as fits.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use super::blocks::Block;
use super::suspicion::{self, Line};
use super::{Rules, text};
use crate::model::{Cause, LogLine, Masker};

const LINES: usize = 30;
const MOST_SUSPECTS: usize = 40;
const MOST_ENDS: usize = 3;
/// Lines before, lines after, and how often an explanation has that shape.
const AROUND_SUSPECT: [(usize, usize, f32); 6] =
    [(0, 1, 0.1), (1, 2, 0.15), (2, 5, 0.15), (0, 9, 0.35), (1, 10, 0.25), (8, 1, 0.08)];
const BEFORE_END: [(usize, f32); 6] = [(2, 0.25), (5, 0.25), (8, 0.2), (12, 0.15), (18, 0.1), (25, 0.05)];
const PER_INDENTED: f32 = 0.25;
/// A passage does not reach across more blank or noisy lines than this.
const WIDEST_GAP: u64 = 8;
/// What one more passage costs, in lines: few long ones read better than many short ones.
const BREAK: f32 = 3.;

struct Passage {
    lines: Range<usize>,
    likelihood: f32,
}

pub fn choose(kept: &[Rc<Block>], first_cause: Option<&Cause>, rules: &Rules, masker: &Masker) -> Vec<LogLine> {
    let lines = suspicion::weigh(kept, rules, masker);
    let cause_line = first_cause.and_then(|cause| cause.log_line);
    let mut chosen: BTreeSet<_> = lines.iter().position(|line| Some(line.number) == cause_line).into_iter().collect();
    let mut passages = guess(&lines);
    while let Some(best) = best_value(&passages, &chosen) {
        chosen.extend(best);
        passages.retain(|passage| passage.lines.clone().any(|at| !chosen.contains(&at)));
    }
    // What room is left goes to the lines before the end.
    let end = lines.iter().position(|line| line.closing > 0.).map_or(0, |end| end + 1);
    for at in (0..end).rev() {
        if chosen.len() < LINES {
            chosen.insert(at);
        }
    }
    chosen.into_iter().map(|at| LogLine { line: lines[at].number, text: text::shown(lines[at].raw, masker) }).collect()
}

fn guess(lines: &[Line]) -> Vec<Passage> {
    let joins_previous = |&at: &usize| {
        let previous = &lines[at - 1];
        let line = &lines[at];
        line.number - previous.number <= WIDEST_GAP && previous.closing == 0.
    };
    let mut passages = Vec::new();
    for at in best(lines, |line| line.suspicion, MOST_SUSPECTS) {
        let suspect = &lines[at];
        // What is indented below a line goes on from it, as a stack trace does.
        let goes_on = |at: &usize| lines[*at].indent > suspect.indent;
        passages.extend(AROUND_SUSPECT.map(|(before, after, share)| {
            let before = (1..=at).rev().take(before).take_while(joins_previous).count();
            let belongs = |at: &usize| if suspect.closing > 0. { goes_on(at) } else { joins_previous(at) };
            let after = (at + 1..lines.len()).take(after).take_while(belongs);
            let likelihood =
                share * suspect.suspicion * (1. + PER_INDENTED * after.clone().filter(goes_on).count() as f32);
            Passage { lines: at - before..at + 1 + after.count(), likelihood }
        }));
    }
    for at in best(lines, |line| line.closing, MOST_ENDS) {
        passages.extend(BEFORE_END.map(|(before, share)| Passage {
            lines: at.saturating_sub(before)..at + 1,
            likelihood: share * lines[at].closing,
        }));
    }
    passages
}

fn best(lines: &[Line], score: fn(&Line) -> f32, count: usize) -> Vec<usize> {
    let mut places: Vec<_> = (0..lines.len()).filter(|&at| score(&lines[at]) > 0.).collect();
    places.sort_by(|&a, &b| score(&lines[b]).total_cmp(&score(&lines[a])));
    places.truncate(count);
    places
}

/// Of the passages that still fit, the one that completes the most likelihood for each line that it adds.
fn best_value(passages: &[Passage], chosen: &BTreeSet<usize>) -> Option<Range<usize>> {
    let missing = |passage: &Passage| passage.lines.clone().filter(|at| !chosen.contains(at)).collect::<Vec<_>>();
    let missing: Vec<_> = passages.iter().map(missing).collect();
    let fitting = passages.iter().zip(&missing).filter(|(_, new)| (1..=LINES - chosen.len()).contains(&new.len()));
    let valued = fitting.map(|(candidate, new)| {
        let completed =
            passages.iter().zip(&missing).filter(|(_, new)| new.iter().all(|at| candidate.lines.contains(at)));
        (candidate, completed.map(|(passage, _)| passage.likelihood).sum::<f32>() / (new.len() as f32 + BREAK))
    });
    valued.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(passage, _)| passage.lines.clone())
}
