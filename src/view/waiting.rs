//! What a pull request waits for, in the one line that the overview and `autotester status` have for it.

use crate::model::{AttemptState, Diagnosis, Round, Standing, Verdict, clip};
use crate::policy::{Fault, gating_jobs};

/// `round` is that of its verdict, if it is still open, and `diagnosis` is that round's.
pub fn waits_for(standing: &Standing, round: Option<&Round>, diagnosis: &Diagnosis) -> String {
    let detail = match standing.verdict {
        _ if !standing.inspection.is_cleared() => None,
        Verdict::Failed => whose_move(standing, diagnosis).map(String::from),
        Verdict::Running => round.and_then(hindrance),
        _ => None,
    };
    detail.map_or(standing.waits_for(), |detail| format!("{}. {detail}", standing.waits_for()))
}

fn whose_move(standing: &Standing, diagnosis: &Diagnosis) -> Option<&'static str> {
    match (Fault::of(diagnosis), standing.is_parked) {
        (Fault::Target, false) => Some("The target is at fault: nothing for the author"),
        (Fault::Dependency, false) => Some("A dependency is at fault: nothing for the author"),
        (Fault::Target | Fault::Dependency, true) => Some("It is not at fault, and needs a retest after the mend"),
        (Fault::Flaky, _) => Some("The failure is flaky: it needs a retest"),
        (Fault::Change | Fault::Infrastructure | Fault::Mixed, _) => None,
    }
}

/// What keeps a job from getting on, other than its turn. One that cannot even start is told first.
fn hindrance(round: &Round) -> Option<String> {
    let hindered = gating_jobs(round).into_iter().filter_map(|job| {
        let attempt = job.newest().filter(|attempt| !attempt.state.has_ended())?;
        Some((attempt.state, &job.card.name, attempt.note.as_ref()?))
    });
    let (_, job, note) = hindered.min_by_key(|(state, ..)| *state != AttemptState::Waiting)?;
    Some(format!("Job {job} waits: {}", clip(note.lines().next()?, 160)))
}
