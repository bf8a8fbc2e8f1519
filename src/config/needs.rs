//! Turns the globs of `needs` into job names, and checks that every job can start some day.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::error::{Fault, NodeNumber, unknown};
use super::{Job, name_glob, no_checkout};

/// Pairs of a job and one that it needs, in a file.
const MAX_NEEDS: usize = 2_000_000;

/// What `link` needs to know of a job's entry in its file.
pub struct Written {
    pub name: NodeNumber,
    pub needs: Vec<(String, NodeNumber)>,
}

type Names = BTreeMap<String, usize>;

/// Fills in each job's `needs`, in the file's order.
pub fn link(jobs: &mut [Job], written: &[Written]) -> Result<(), Fault> {
    let mut names = Names::new();
    for (index, job) in jobs.iter().enumerate() {
        if names.insert(job.name.to_string(), index).is_some() {
            let advice = if job.matrix.is_empty() { "" } else { "; its name must tell the matrix's cells apart" };
            return Err(Fault::at(written[index].name, format_args!("two jobs are named `{}`{advice}", job.name)));
        }
    }
    let mut matches = HashMap::new();
    let mut graph = Vec::new();
    let mut total = 0;
    for (index, job) in jobs.iter().enumerate() {
        let mut needs = BTreeSet::new();
        for (pattern, place) in &written[index].needs {
            let fault = |cause| Fault::at(*place, cause);
            if !matches.contains_key(pattern) {
                matches.insert(pattern, matching(pattern, &names).map_err(fault)?);
            }
            // `*` means all the others; only a job that names nothing but itself makes a cycle.
            let found = &matches[pattern];
            for &need in found.iter().filter(|&&need| need != index || found.len() == 1) {
                check_occasions(job, &jobs[need]).map_err(fault)?;
                no_checkout::check_need(job, &jobs[need]).map_err(fault)?;
                needs.insert(need);
            }
            total += found.len();
            if total > MAX_NEEDS {
                return Err(fault(format!("the jobs have more than the limit of {MAX_NEEDS} needs between them")));
            }
        }
        graph.push(Vec::from_iter(needs));
    }
    if let Some(cycle) = cycle(&graph) {
        let path: Vec<_> = cycle.iter().chain(cycle.first()).map(|&index| jobs[index].name.as_str()).collect();
        let place = written[cycle[0]].needs[0].1;
        return Err(Fault::at(place, format_args!("`needs` has a cycle: {}", path.join(" -> "))));
    }
    for (index, needs) in graph.iter().enumerate() {
        jobs[index].needs = needs.iter().map(|&need| jobs[need].name.clone()).collect();
    }
    Ok(())
}

fn matching(pattern: &str, names: &Names) -> Result<Vec<usize>, String> {
    if let Some(&index) = names.get(pattern) {
        return Ok(vec![index]);
    }
    let glob = name_glob(pattern).map_err(|error| error.to_string())?;
    // A matrix makes a pattern for each cell, so each must not look at every job.
    let prefix = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default().trim_end_matches('/');
    let near = names.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
    let found: Vec<_> = near.filter(|(name, _)| glob.is_match(name)).map(|(_, index)| *index).collect();
    if found.is_empty() {
        return Err(format!("`needs` matches no job: {}", unknown("job", pattern, names.keys().map(String::as_str))));
    }
    Ok(found)
}

fn check_occasions(job: &Job, need: &Job) -> Result<(), String> {
    let name = &job.name;
    let other = &need.name;
    if let Some(occasion) = job.on.iter().find(|occasion| !need.on.contains(occasion)) {
        let occasion = occasion.as_str();
        return Err(format!(
            "`{name}` runs on {occasion} and needs `{other}`, which does not; add it to that job's `on`"
        ));
    }
    if job.schedule.is_some() && job.schedule != need.schedule {
        return Err(format!("`{name}` needs `{other}`, which has another `schedule`"));
    }
    Ok(())
}

/// A depth-first search with a stack of its own, since a chain of needs may be as long as the file.
fn cycle(graph: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut unvisited: Vec<_> = graph.iter().map(|needs| needs.iter()).collect();
    let mut on_path = vec![false; graph.len()];
    for start in 0..graph.len() {
        let mut path = vec![start];
        while let Some(&job) = path.last() {
            on_path[job] = true;
            match unvisited[job].next() {
                Some(&need) if on_path[need] => return Some(path.into_iter().skip_while(|&job| job != need).collect()),
                Some(&need) => path.push(need),
                None => {
                    on_path[job] = false;
                    path.pop();
                }
            }
        }
    }
    None
}
