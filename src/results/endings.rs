//! The JUnit of CTest 3.25 shows a crash, a timeout and a plain failure alike. Its console does not.

use std::collections::HashMap;
use std::io::BufRead;

use super::contents::Results;
use super::ctest::TestResult;
use super::error::ResultsError;
use super::input::Lines;
use super::limits::bounded;
use super::programs::Ending;
use crate::model::CaseStatus;

/// Each costs a copy of its name, and far fewer failures are ever shown.
const MOST_SOUGHT: usize = 10_000;

impl Results {
    /// Whether `add_endings` has anything to find.
    pub fn lacks_endings(&self) -> bool {
        !self.without_ending.is_empty()
    }

    /// Finds in the job's `log` how the failed CTest tests ended.
    pub fn add_endings(&mut self, log: impl BufRead) -> Result<(), ResultsError> {
        let mut places = std::mem::take(&mut self.without_ending);
        places.truncate(MOST_SOUGHT);
        let mut endings = HashMap::from_iter(places.iter().map(|at| (self.cases[*at].name.clone(), Ending::Unknown)));
        find_endings(Lines::new(log)?, &mut endings)?;
        for place in places {
            let case = &mut self.cases[place];
            let ending = &endings[&case.name];
            case.message = bounded(&ending.heading(case.message.as_deref().unwrap_or("")));
            if let Some(inside) = self.insides.get_mut(&place) {
                inside.ending = ending.clone();
            }
        }
        Ok(())
    }
}

/// How the tests of these `names` failed. For a name that failed several times, any way but the ordinary one stands.
fn find_endings(mut lines: Lines, names: &mut HashMap<String, Ending>) -> Result<(), ResultsError> {
    while let Some(line) = lines.next()? {
        if line.contains("***")
            && let Some(result) = TestResult::parse(line).filter(|result| result.status() == CaseStatus::Failed)
            && let Some(ending @ (Ending::Unknown | Ending::Failed)) = names.get_mut(result.name)
        {
            *ending = Ending::parse(result.outcome);
        }
    }
    Ok(())
}
