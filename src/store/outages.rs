//! Devices and nodes that are quarantined or drained.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, Millis, json, time};
use super::database::{Store, execute};
use crate::model::{Login, Outage, OutageKind, Timestamp, Unit};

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

    /// Ends the unit's outages, and notes who did so.
    pub fn restore(&self, unit: &Unit, by: &Login, at: Timestamp) -> Result<()> {
        self.transaction(|connection| {
            execute(connection, "DELETE FROM outages WHERE unit = ?", [Json(unit)])?;
            let sql = "INSERT OR REPLACE INTO restorations VALUES (?, ?, ?)";
            execute(connection, sql, params![Json(unit), by.as_str(), Millis(at)])?;
            Ok(())
        })
    }

    pub fn last_restoration(&self, unit: &Unit) -> Result<Option<(Login, Timestamp)>> {
        let sql = "SELECT login, at FROM restorations WHERE unit = ?";
        self.one(sql, [Json(unit)], |row| Ok((row.get::<_, String>("login")?.into(), time(row, "at")?)))
    }
}
