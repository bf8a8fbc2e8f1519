mod cases;
mod fixtures;
mod released;
mod reruns;
mod size;
mod snapshots;
mod traces;
