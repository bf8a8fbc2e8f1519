//! How likely each line is to explain a failure: by what it says, where it stands and how often it was said.

use std::collections::HashMap;
use std::rc::Rc;

use super::blocks::Block;
use super::rule::{Rank, Role, Rule};
use super::rules::Rules;
use super::{scan, sighting, text};
use crate::model::Masker;

// What becomes of a line's suspicion ...
/// ... after the last failed step, where only a certain cause counts,
const IN_CLEAN_UP: f32 = 0.02;
/// ... in a step that passed,
const IN_OTHER_STEP: f32 = 0.15;
/// ... after the first failed step,
const IN_LATER_FAILURE: f32 = 0.4;
/// ... and, at best, far from its step's end.
const FROM_AFAR: f32 = 0.8;
/// At this many lines from the end, half of what distance can take is gone.
const HALFWAY: f32 = 60.;
/// The end of the failed step, beside the 1 of a certain cause.
const CLOSING: f32 = 0.25;

/// A line that is neither blank nor noise.
pub struct Line<'a> {
    pub number: u64,
    pub raw: &'a [u8],
    pub indent: usize,
    /// How likely an explanation starts here.
    pub suspicion: f32,
    /// How likely an explanation ends here, with a failed step or the log.
    pub closing: f32,
    /// The first rule that matches.
    rule: Option<usize>,
}

pub fn weigh<'a>(kept: &'a [Rc<Block>], rules: &Rules, masker: &Masker) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    for block in kept {
        by_content(block, rules, masker, &mut lines);
    }
    by_place(&mut lines, &rules.0.rules);
    by_novelty(&mut lines);
    lines
}

fn by_content<'a>(block: &'a Block, rules: &Rules, masker: &Masker, lines: &mut Vec<Line<'a>>) {
    let mut numbers = block.line_numbers();
    let mut header_end = 0;
    // Some built-in hints have no words, so every line is a candidate.
    scan::candidates(&rules.0.for_excerpt, [&[], &block.bytes, &[]], |spot, ids| {
        let number = numbers(spot);
        let clean = text::clean(spot.line, masker);
        let own = text::unlabelled(&clean);
        if own.is_empty() || number <= header_end {
            return;
        }
        let id = ids.iter().copied().find(|&id| {
            let rule = &rules.0.rules[id];
            rule.matching(if rule.role == Role::Hint { &clean } else { own }).is_some()
                && sighting::neighbours_agree(rule, spot, masker)
        });
        let rule = id.map(|id| &rules.0.rules[id]);
        if let Some(Rule { role: Role::Step, until: Some(until), .. }) = rule {
            header_end = number + sighting::distance(until, spot.below(), masker).unwrap_or(0) as u64;
        }
        if rule.is_none_or(|rule| rule.role != Role::Noise) {
            let indent = own.len() - own.trim_ascii_start().len();
            lines.push(Line {
                number,
                raw: spot.line,
                indent,
                suspicion: rule.map_or(0., weight),
                closing: 0.,
                rule: id,
            });
        }
    });
}

fn weight(rule: &Rule) -> f32 {
    let percent = rule.weight.unwrap_or(match (rule.role, rule.rank) {
        (Role::Cause(_), Rank::Cause) => 100,
        (Role::Cause(_), Rank::Symptom) => 70,
        (Role::Cause(_), Rank::Vague) | (Role::Hint, _) => 60,
        (Role::Cause(_), Rank::Echo) => 25,
        _ => 0,
    });
    (f32::from(percent) / 100.).powi(2)
}

/// A failure is explained in the step that failed, and the weaker the sign, the nearer to that step's end.
fn by_place(lines: &mut [Line], rules: &[Rule]) {
    let rule = |line: &Line| line.rule.map(|id| &rules[id]);
    let failure = |line: &Line| rule(line).filter(|rule| rule.role == Role::Failed).map(|rule| rule.rank);
    let Some(first) = lines.iter().position(|line| failure(line).is_some()).or(lines.len().checked_sub(1)) else {
        return;
    };
    let step_is_known = failure(&lines[first]) == Some(Rank::Cause);
    let mut end = None;
    let mut in_failed_step = false;
    for (at, line) in lines.iter_mut().enumerate().rev() {
        let order = if at <= first { 1. } else { IN_LATER_FAILURE };
        if at == first || at > first && failure(line) == Some(Rank::Cause) {
            end = Some(at);
            in_failed_step = true;
            line.closing = CLOSING * order * order;
        }
        let is_certain = rule(line).is_some_and(|rule| matches!((rule.role, rule.rank), (Role::Cause(_), Rank::Cause)));
        line.suspicion *= end.map_or(if is_certain { IN_CLEAN_UP } else { 0. }, |end| {
            let from_afar = FROM_AFAR * line.suspicion.sqrt();
            let nearness = from_afar + (1. - from_afar) * HALFWAY / (HALFWAY + (end - at) as f32);
            nearness * order * if in_failed_step { 1. } else { IN_OTHER_STEP }
        });
        in_failed_step &= !(step_is_known && rule(line).is_some_and(|rule| rule.role == Role::Step));
    }
}

/// Each line that a rule finds says less than the one before.
fn by_novelty(lines: &mut [Line]) {
    let mut said = HashMap::<_, f32>::new();
    for line in lines.iter_mut().filter(|line| line.suspicion > 0.) {
        let earlier = said.entry(line.rule).or_default();
        let own = line.suspicion;
        line.suspicion /= 1. + *earlier / own;
        *earlier += own;
    }
}
