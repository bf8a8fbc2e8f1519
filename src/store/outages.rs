//! Devices and nodes that are quarantined or drained.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, json};
use super::database::Store;
use crate::model::{Outage, OutageKind, Unit};

impl Store {
    pub fn outages(&self) -> Result<Vec<Outage>> {
        self.all("SELECT data FROM outages ORDER BY unit, kind", [], |row| json(row, "data"))
    }

    pub fn begin_outage(&self, outage: &Outage) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO outages VALUES (?, ?, ?)";
        self.execute(sql, params![Json(&outage.unit), Json(outage.kind), Json(outage)])?;
        Ok(())
    }

    pub fn end_outage(&self, unit: &Unit, kind: OutageKind) -> Result<()> {
        self.execute("DELETE FROM outages WHERE unit = ? AND kind = ?", params![Json(unit), Json(kind)])?;
        Ok(())
    }
}
