mod cases;
mod fixtures;
mod released;
mod size;
mod snapshots;
